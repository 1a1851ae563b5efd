package agent

import (
	_ "embed"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"dodo/cmd/dodo/internal/setup"
	"dodo/store"
	"dodo/store/util/errs"
)

const (
	unitName = "dodo-agent.service"
	unitPath = "/etc/systemd/system/" + unitName
	// programPath gets a copy of a dodo that was only downloaded, as the service sees no home and no /tmp.
	programPath = "/usr/local/bin/dodo"
)

//go:embed dodo-agent.service
var unitTemplate string

// checkMachine comes while the token is still good.
func checkMachine() error {
	const instead = "add --foreground and --data FOLDER to do without a service"
	if !setup.HasSystemd() {
		return errs.Unavailable.Errorf("systemd does not run here").Hint(instead)
	}
	if os.Geteuid() != 0 {
		return errs.Denied.Errorf("installing the agent's service needs root").Hint("run this with sudo, or " + instead)
	}
	return nil
}

// unit returns the service's file. In a path, only a percent sign means something to systemd.
func unit(program, state string) string {
	escape := strings.NewReplacer("%", "%%").Replace
	return strings.NewReplacer("@PROGRAM@", strconv.Quote(escape(program)), "@STATE@", escape(state)).
		Replace(unitTemplate)
}

func startService(dir string) error {
	state, err := filepath.Abs(filepath.Join(dir, stateFile))
	if err != nil {
		return err
	}
	program, err := installProgram()
	if err != nil {
		return err
	}
	if err := store.WriteFile(unitPath, []byte(unit(program, state)), 0o644); err != nil {
		return err
	}
	for _, args := range [][]string{{"daemon-reload"}, {"enable", unitName}, {"restart", unitName}} {
		if err := setup.RunProgram("systemctl", args...); err != nil {
			return err
		}
	}
	return nil
}

// installProgram returns where the service finds dodo.
func installProgram() (string, error) {
	running, err := os.Executable()
	if err != nil || strings.HasPrefix(running, "/usr/") {
		return running, err
	}
	program, err := os.ReadFile(running)
	if err != nil {
		return "", err
	}
	return programPath, store.WriteFile(programPath, program, 0o755)
}

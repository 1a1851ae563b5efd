package recipe

import (
	"fmt"
	"regexp"
	"strings"

	"dodo/apps"
	"dodo/store/util/errs"
	"dodo/store/util/text"
)

const (
	maxProcesses = 20
	maxCommand   = 4000
)

var procfileLine = regexp.MustCompile(`^([\w-]+)\s*:\s*(\S.*)$`)

// readProcfile returns the command of each process. A name such as celery_beat becomes celery-beat.
func (p project) readProcfile() (map[string]string, error) {
	name := p.first("Procfile", "procfile")
	if misnamed := p.first("Procfile.txt"); name == "" && misnamed != "" {
		return nil, errs.Invalid.Errorf("dodo would ignore %s", p.path(misnamed)).Hint("rename it to Procfile")
	}
	if name == "" {
		return nil, nil
	}
	content, err := p.read(name)
	if err != nil {
		return nil, err
	}
	commands := map[string]string{}
	for i, line := range strings.Split(content, "\n") {
		if line = strings.TrimSpace(line); line == "" || strings.HasPrefix(line, "#") {
			continue
		}
		if err := addProcess(commands, line); err != nil {
			return nil, fmt.Errorf("%s:%d: %w", p.path(name), i+1, err)
		}
	}
	return commands, nil
}

func addProcess(commands map[string]string, line string) error {
	match := procfileLine.FindStringSubmatch(line)
	if match == nil {
		return errs.Invalid.Errorf("this line is not NAME: COMMAND").Hint("write it like: web: node server.js")
	}
	name := text.Label(match[1])
	switch {
	case commands[name] != "":
		return errs.Invalid.Errorf("the process %s is given twice", name).Hint("remove one")
	case len(commands) == maxProcesses:
		return errs.Limit.Errorf("a Procfile may have up to %d processes", maxProcesses)
	case len(match[2]) > maxCommand:
		return errs.Limit.Errorf("the command is longer than the limit of %d bytes", maxCommand).
			Hint("put it into a script")
	}
	commands[name] = match[2]
	return apps.CheckProcessName("process", name)
}

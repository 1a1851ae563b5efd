package main

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"dodo/provision"
	"dodo/store"
)

// readVariables gives each flag that was left out the value of its variable.
func readVariables(flags *pflag.FlagSet) (err error) {
	flags.VisitAll(func(f *pflag.Flag) {
		name := "DODO_" + strings.ToUpper(strings.ReplaceAll(f.Name, "-", "_"))
		if value := os.Getenv(name); value != "" && !f.Changed {
			if bad := flags.Set(f.Name, value); bad != nil {
				err = errors.Join(err, fmt.Errorf("%s: %w", name, bad))
			}
		}
	})
	return err
}

// dataFlags say where the state is.
type dataFlags struct{ dir, masterKey string }

func addDataFlag(flags *pflag.FlagSet, dir *string) {
	home, _ := os.UserHomeDir() // with none, the folder is relative
	base := cmp.Or(os.Getenv("XDG_DATA_HOME"), filepath.Join(home, ".local", "share"))
	flags.StringVar(dir, "data", filepath.Join(base, "dodo"), "the `folder` that holds all state")
}

func (d *dataFlags) add(flags *pflag.FlagSet) {
	addDataFlag(flags, &d.dir)
	flags.StringVar(&d.masterKey, "master-key", "", "the `file` whose key seals all secrets; made if the data folder is new (default: master.key in the data folder)")
}

func (d *dataFlags) open() (*store.Store, error) { return store.Open(d.dir, d.masterKey) }

// portRange is a flag such as 30000-30999.
type portRange provision.PortRange

func (r *portRange) Type() string { return "first-last" }

func (r *portRange) String() string { return fmt.Sprintf("%d-%d", r.First, r.Last) }

func (r *portRange) Set(s string) error {
	if _, err := fmt.Sscanf(s+"\n", "%d-%d\n", &r.First, &r.Last); err != nil || r.First < 1 || r.Last < r.First || r.Last > 65535 {
		return errors.New("give the first and last port, such as 30000-30999")
	}
	return nil
}

func addBackupFlags(flags *pflag.FlagSet, to *provision.Schedule) {
	flags.StringVar(&to.Dir, "backup-dir", "", "write backups, with the apps' data, to this `folder`; each pauses one app at a time")
	flags.DurationVar(&to.Every, "backup-every", 24*time.Hour, "how often, counted from midnight UTC")
	flags.IntVar(&to.Keep, "backup-keep", 7, "how many backups to keep")
	flags.StringSliceVar(&to.Recipients, "backup-recipient", nil, "encrypt them to this age or SSH public `key`; repeatable (default: the server admins' keys)")
}

// hostPort is a flag for a host, whose port may be left out.
type hostPort struct {
	host string
	port uint16
}

var hostName = regexp.MustCompile(`^\w[\w.-]*$`)

func (h *hostPort) Type() string   { return "host[:port]" }
func (h *hostPort) String() string { return h.host }

func (h *hostPort) Set(s string) error {
	host, port, err := net.SplitHostPort(s)
	number, bad := strconv.ParseUint(port, 10, 16)
	if err != nil {
		host = strings.Trim(s, "[]")
	}
	if err == nil && (bad != nil || number == 0) || !hostName.MatchString(host) && net.ParseIP(host) == nil {
		return errors.New("write it like cloud.example.org, cloud.example.org:22 or [2001:db8::7]:22")
	}
	*h = hostPort{host, uint16(number)}
	return nil
}

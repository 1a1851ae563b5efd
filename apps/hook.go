package apps

import (
	"path"

	"dodo/store/util/errs"
	"dodo/store/util/text"
)

const maxHookScript = 8 << 10

// Hook backs up an app that can dump its own data while it runs. Its commands are for sh, in the app's container.
type Hook struct {
	// Dump prints the data, and Load reads that again.
	Dump string `yaml:"dump,omitempty" json:"-"`
	Load string `yaml:"load,omitempty" json:"load"`
	// Service names the compose service or the process, if that is not the main one.
	Service string `yaml:"service,omitempty" json:"service,omitempty"`
	// Replaces are the paths of volumes that the dump stands for, so that their files are not copied.
	Replaces []string `yaml:"replaces,omitempty" json:"-"`
}

// HookWith returns the app's own hook if it has one, or else its chart's. With no Dump, there is none.
func (s Spec) HookWith(c *Chart) Hook {
	if s.Backup != nil {
		return *s.Backup
	}
	return c.Backup
}

// Check refuses a hook whose backups could not be restored.
func (h Hook) Check() error {
	switch {
	case h.Dump == "" && h.Load == "" && h.Service == "" && len(h.Replaces) == 0:
		return nil
	case h.Dump == "" || h.Load == "":
		return errs.Invalid.Errorf("a backup hook needs a command that dumps the data, and one that loads it again").
			Hint("give both --backup-dump and --backup-load")
	case max(len(h.Dump), len(h.Load)) > maxHookScript:
		return errs.Limit.Errorf("a backup hook's command is longer than the limit of %s", text.Size(maxHookScript))
	}
	for _, at := range h.Replaces {
		if !path.IsAbs(at) {
			return errs.Invalid.Errorf("%q is no path of a volume", text.Shorten(at, 60)).
				Hint("give it as the container has it, such as /var/lib/mysql")
		}
	}
	return nil
}

package command

import (
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// These annotations say what of a flag's value is kept out of the audit log.
const (
	keyOnly   = "key-only"
	unaudited = "unaudited"
)

// AddAssignments adds a repeatable flag of KEY=VALUE. A value may be a secret, so the audit log gets only the key.
func AddAssignments(flags *pflag.FlagSet, to *[]string, name, usage string) {
	flags.StringArrayVar(to, name, nil, usage)
	flags.Lookup(name).Annotations = map[string][]string{keyOnly: {}}
}

// KeepFromAudit marks a flag whose value may be a secret that was given by mistake.
func KeepFromAudit(flags *pflag.FlagSet, name string) {
	flags.Lookup(name).Annotations = map[string][]string{unaudited: {}}
}

var credentials = regexp.MustCompile(`(://|sftp:[^/\s:@]*:)[^/\s]*@`)

// auditAction spells a command for the audit log, without what could be a secret:
// the values of inputs, free arguments, and credentials in a URL.
func auditAction(cmd *cobra.Command, args []string) string {
	isFree := func(name string) bool { return strings.Contains(name, "...") || name == "[--" }
	named := slices.DeleteFunc(strings.Fields(cmd.Use)[1:], isFree)
	args, _ = SplitAtDash(cmd, args)
	words := append([]string{Name(cmd)}, args[:min(len(args), len(named))]...)
	cmd.Flags().Visit(func(f *pflag.Flag) {
		if f.Name == jsonFlag {
			return
		}
		values := []string{f.Value.String()}
		if list, ok := f.Value.(pflag.SliceValue); ok {
			values = list.GetSlice()
		}
		for _, value := range values {
			words = append(words, "--"+f.Name+"="+auditedPart(f, value))
		}
	})
	return credentials.ReplaceAllString(strings.Join(words, " "), "$1")
}

func auditedPart(f *pflag.Flag, value string) string {
	key, _, isAssignment := strings.Cut(value, "=")
	switch {
	case f.Annotations[keyOnly] != nil && isAssignment:
		return key
	case f.Annotations[keyOnly] != nil || f.Annotations[unaudited] != nil:
		return ""
	}
	return value
}

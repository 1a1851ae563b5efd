package command

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"dodo/sshapp/cmdline"
	"dodo/store/util/errs"
	"dodo/store/util/text"
)

// synonyms are words that other tools have for the same deed.
var synonyms = [][]string{
	{"list", "ls", "ps"},
	{"remove", "delete", "revoke", "rm", "uninstall", "destroy"},
	{"create", "install", "add", "invite", "grant", "set", "new", "deploy"},
	{"status", "info", "show", "describe"},
	{"update", "set", "upgrade", "edit"},
}

func unknownCommand(parent *cobra.Command, word string) error {
	return errs.Usage.Errorf("unknown command %q%s", text.Shorten(word, 40), meant(parent, word)).
		Hint("see the commands with: %s", helpLine(parent))
}

// meant guesses at a command: one that lacks its noun, has another name here, or is mistyped.
func meant(parent *cobra.Command, word string) string {
	var names, whole []string
	for _, cmd := range Visible(parent) {
		names = append(names, cmd.Name())
		if verb := verbFor(cmd, word); verb != "" && len(whole) < 2 {
			whole = append(whole, strconv.Quote(cmd.Name()+" "+verb))
		}
	}
	if verb := verbFor(parent, word); verb != "" {
		whole = []string{strconv.Quote(verb)}
	}
	if len(whole) == 0 {
		return text.Suggest(word, names)
	}
	return fmt.Sprintf(" (did you mean %s?)", strings.Join(whole, " or "))
}

// verbFor returns the verb of a noun that is word, or means the same.
func verbFor(noun *cobra.Command, word string) string {
	words := []string{word}
	for _, same := range synonyms {
		if slices.Contains(same, word) {
			words = append(words, same...)
		}
	}
	for _, word := range words {
		if slices.ContainsFunc(Visible(noun), func(cmd *cobra.Command) bool { return cmd.Name() == word }) {
			return word
		}
	}
	return ""
}

// CheckArgs refuses more or fewer arguments than the command's Use names.
func CheckArgs(cmd *cobra.Command, args []string) error {
	names := argNames(cmd)
	if len(args) < len(names) && !strings.HasPrefix(names[len(args)], "[") {
		return MissingArg(cmd, args)
	}
	if len(args) <= len(names) || strings.Contains(cmd.Use, "...") {
		return nil
	}
	tooMany := errs.Usage.Errorf("too many arguments")
	if cmd.Flags().Lookup("set") != nil {
		return tooMany.Hint("usage: %s\n%s", UsageLine(cmd), cmdline.QuotingHelp)
	}
	return tooMany.Hint("usage: %s", UsageLine(cmd))
}

func argNames(cmd *cobra.Command) []string {
	return strings.Fields(strings.Replace(cmd.Use, "-- ", "", 1))[1:]
}

// MissingArg is the error for a command that needs one more argument than it has.
func MissingArg(cmd *cobra.Command, args []string) error {
	names, taken := argNames(cmd), ""
	if len(args) == 1 { // it is often the first that was left out
		taken = fmt.Sprintf(", as %q is taken for %s", text.Shorten(args[0], 40), names[0])
	}
	return errs.Usage.Errorf("%s is missing%s", strings.Trim(names[len(args)], "[]"), taken).
		Hint("usage: %s\nFor example: ssh dodo %s", UsageLine(cmd), text.FirstLine(cmd.Example))
}

func flagError(cmd *cobra.Command, err error) error {
	return errs.Usage.Errorf("%s", flagMistake(cmd, err)).Hint("see the flags with: %s", helpLine(cmd))
}

// flagMistake puts pflag's error in our words.
func flagMistake(cmd *cobra.Command, err error) string {
	if bad, ok := errors.AsType[*pflag.InvalidValueError](err); ok {
		name := bad.GetFlag().Name
		if errors.Is(err, ErrRepeated) {
			// The values are not shown, as one may be a secret.
			return fmt.Sprintf("--%s: %v", name, ErrRepeated)
		}
		return fmt.Sprintf("--%s cannot be %q: %s", name, text.Shorten(bad.GetValue(), 40), wanted(bad.Unwrap()))
	}
	message := text.Shorten(err.Error(), 200)
	unknown, ok := errors.AsType[*pflag.NotExistError](err)
	if !ok || unknown.GetSpecifiedShortnames() != "" {
		return message
	}
	var names []string
	cmd.Flags().VisitAll(func(f *pflag.Flag) { names = append(names, "--"+f.Name) })
	return message + text.Suggest("--"+unknown.GetSpecifiedName(), names)
}

// wanted puts Go's words for a bad number in ours.
func wanted(err error) string {
	number, ok := errors.AsType[*strconv.NumError](err)
	switch {
	case !ok:
		return text.Shorten(err.Error(), 200)
	case number.Func == "ParseBool":
		return "give true or false"
	case errors.Is(err, strconv.ErrRange):
		return "that is too large"
	case number.Func == "ParseUint":
		return "give a whole number, 0 or more"
	}
	return "give a whole number"
}

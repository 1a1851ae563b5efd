package command

import (
	"strconv"
	"strings"

	"github.com/spf13/pflag"
)

const jsonFlag = "json"

// AsksForJSON reports whether args, which are for a command with these flags, turn on --json.
// Parsing them would tell too late for some errors, and stops at the first mistake.
func AsksForJSON(flags *pflag.FlagSet, args []string) bool {
	asks := false
	for i := 0; i < len(args) && args[i] != "--"; i++ {
		name, value, _ := strings.Cut(args[i], "=")
		switch {
		case name == "--"+jsonFlag:
			on, err := strconv.ParseBool(value)
			asks = on || err != nil // only a plain no turns it off
		case takesNextWord(flags, args[i]):
			i++
		}
	}
	return asks
}

// takesNextWord reports whether word is a flag whose value follows it. An unknown flag is taken to have none.
func takesNextWord(flags *pflag.FlagSet, word string) bool {
	if name, ok := strings.CutPrefix(word, "--"); ok {
		flag := flags.Lookup(name)
		return flag != nil && flag.NoOptDefVal == ""
	}
	letters, ok := strings.CutPrefix(word, "-")
	if !ok {
		return false
	}
	for i := range len(letters) {
		flag := flags.ShorthandLookup(letters[i : i+1])
		if flag == nil {
			return false
		}
		if flag.NoOptDefVal == "" {
			return i == len(letters)-1
		}
	}
	return false
}

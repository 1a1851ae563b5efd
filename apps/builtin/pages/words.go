package pages

import (
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"dodo/store"
	"dodo/store/util/errs"
	"dodo/store/util/text"
)

// Errors, jobs and charts' notes are written for a shell, and a member may have none. This file words them for a page.

var wordStart = regexp.MustCompile(`([a-z0-9])([A-Z])`)

// ownLabels are for inputs whose names say little.
var ownLabels = map[string]string{"env": "Variables", "cpu": "CPU", "cron": "Scheduled jobs", "url": "URL"}

// label turns an input's name, such as adminUser, into words. A variable keeps its spelling.
func label(name string) string {
	if variable, ok := strings.CutPrefix(name, "env."); ok {
		return variable
	}
	if own, ok := ownLabels[name]; ok {
		return own
	}
	words := strings.NewReplacer(".", " ", "_", " ").Replace(wordStart.ReplaceAllString(name, "$1 $2"))
	return capital(strings.ToLower(words))
}

func capital(s string) string {
	if s == "" {
		return ""
	}
	first, size := utf8.DecodeRuneInString(s)
	return string(unicode.ToUpper(first)) + s[size:]
}

// flagWords are the flags that a page has a field for.
var flagWords = strings.NewReplacer(
	"with --name", "in the field Name", "another --name", "another name",
	"add --auth required", "require sign-in", "use --auth required", "require sign-in",
	"use --auth off", "turn sign-in off", "--auth optional", "optional sign-in", "--auth required", "required sign-in",
	"use --network private", "choose the private network", "with --group", "to a group in the settings",
	"with --env NAME=VALUE or --secret NAME=SECRET", "in the settings", "with --env", "in the settings",
	"with --set", "in the settings", "and --as replaces none", "and a copy replaces none",
)

var (
	// forShell finds a command or a flag.
	forShell = regexp.MustCompile("\\bssh (-\\w+ )*(\\S+ )?dodo\\b|\\bgit push\\b|(^|[ (`])--[a-z]")
	// inAppFile is the place of a mistake in a file that the page writes, and never shows.
	inAppFile = regexp.MustCompile(`^apps/[\w-]+\.yaml(:\d+)?: `)
	ofValue   = regexp.MustCompile(`^(?:the )?value ([\w.\[\]-]+) `)
	// objectNotReady is followed by Kubernetes' own account of one of the app's objects.
	objectNotReady = regexp.MustCompile(`\b[A-Z]\w+/\S+ is not ready.*`)
)

// inPageWords names fields in place of flags and the app in place of its objects, and drops hints that need a shell.
func inPageWords(line string) string {
	line = objectNotReady.ReplaceAllString(line, "the app has not come up")
	line = inAppFile.ReplaceAllString(flagWords.Replace(line), "")
	if found := ofValue.FindStringSubmatch(line); found != nil {
		line = label(found[1]) + " " + line[len(found[0]):]
	}
	clauses := strings.Split(line, "; ")
	return strings.Join(append(clauses[:1], slices.DeleteFunc(clauses[1:], forShell.MatchString)...), "; ")
}

// startsWithName finds a file's name, or a word with a digit or hyphen, whose case must stay.
var startsWithName = regexp.MustCompile(`^[a-z]+[-./\d]\S`)

func asSentence(line string) string {
	line = strings.TrimSuffix(inPageWords(line), ".") + "."
	if startsWithName.MatchString(line) {
		return line
	}
	return capital(line)
}

// sentence makes an error fit a page.
func sentence(err error) string {
	var lines []string
	for line := range strings.SplitSeq(text.Plain(errs.ForPage(err)), "\n") {
		if strings.TrimSpace(line) != "" {
			lines = append(lines, asSentence(line))
		}
	}
	return strings.Join(lines, "\n")
}

var explanations = map[store.Cause]string{
	store.NoImage: "Its image cannot be downloaded. Check the image's name and tag in the settings, " +
		"and that the image is public.",
	store.OutOfMemory: "It has run out of memory. Give it more under Memory in the settings.",
	store.Crashed:     "Its program stops by itself. Its log usually says why, such as a setting that is missing.",
	store.CannotStart: "Its program cannot be started. Check its command in the settings.",
	store.NoRoom: "The server has no room for it. Give it less memory or storage, stop another app, " +
		"or ask whoever runs the server for more.",
}

// Plain says what is wrong in a sentence or two.
func (t Trouble) Plain() string {
	if explanation, ok := explanations[t.Cause]; ok {
		return explanation
	}
	return asSentence(text.Shorten(text.FirstLine(t.Detail), 300))
}

// HasMore reports whether Detail says more than Plain.
func (t Trouble) HasMore() bool {
	return t.Cause != "" || strings.Contains(t.Detail, "\n") || len(t.Detail) > 300 ||
		objectNotReady.MatchString(t.Detail)
}

var (
	secretCommand = regexp.MustCompile(`(from)?:\s+ssh dodo secret get \S+ \S+`)
	setCommand    = regexp.MustCompile(`:\s+ssh dodo app update \S+ \S+ --set ([\w.]+)=(\S+)`)
	authCommand   = regexp.MustCompile(`:\s+ssh dodo app update \S+ \S+ --auth off`)
	// A command may stand on a line of its own, below its purpose.
	indentedLine = regexp.MustCompile(`:\n +`)
	manySpaces   = regexp.MustCompile(`  +`)
)

// notes are a chart's, in two parts.
type notes struct{ Lines, ForShell []string }

// ReadNotes leads to the page's own controls where it has one for a command, and sets the other commands apart.
func (d Details) ReadNotes() (n notes) {
	all := indentedLine.ReplaceAllString(text.Plain(d.Notes), ": ")
	all = secretCommand.ReplaceAllStringFunc(all, func(found string) string {
		if strings.HasPrefix(found, "from") {
			return "under Credentials."
		}
		return ": see Credentials."
	})
	all = setCommand.ReplaceAllStringFunc(all, func(found string) string {
		parts := setCommand.FindStringSubmatch(found)
		return ", set " + label(parts[1]) + " to " + parts[2] + " in the settings."
	})
	all = flagWords.Replace(authCommand.ReplaceAllString(all, ", turn sign-in off in the settings."))
	for line := range strings.Lines(all) {
		switch line = manySpaces.ReplaceAllString(strings.TrimSpace(line), " "); {
		case forShell.MatchString(line):
			n.ForShell = append(n.ForShell, line)
		case line != "":
			n.Lines = append(n.Lines, line)
		}
	}
	return n
}

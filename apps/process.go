package apps

import (
	"cmp"
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"dodo/store"
	"dodo/store/util/errs"
	"dodo/store/util/text"
)

// The processes that mean something to dodo.
const (
	WebProcess     = "web"
	ReleaseProcess = "release"
)

// DefaultPort is the PORT of code that declares none.
const DefaultPort = 8080

// ImageValues are those of the image chart's values that dodo reads itself.
type ImageValues struct {
	Image    string            `json:"image"`
	Command  []string          `json:"command"`
	Env      map[string]string `json:"env"`
	Ports    []int             `json:"ports"`
	Replicas *int              `json:"replicas"`
	Release  string            `json:"release"`
	// StartTimeout is in seconds.
	StartTimeout int                `json:"startTimeout"`
	Processes    map[string]Process `json:"processes"`
	Cron         map[string]Cron    `json:"cron"`
}

// Process is one kind of pod. The web process has its replicas at the top of the values.
type Process struct {
	Command  string `json:"command"`
	Replicas *int   `json:"replicas"`
}

// RunsImage reports whether the app runs on the catalogue's image chart.
func (s Spec) RunsImage() bool { return s.Origin() == ImageChart }

// ImageValues reads those of an app that RunsImage. What has the wrong type is left out, for the schema to refuse.
func (s Spec) ImageValues() (values ImageValues) {
	if s.RunsImage() {
		spelled, _ := json.Marshal(s.Values) // they came from YAML, typed for JSON
		_ = json.Unmarshal(spelled, &values)
	}
	return values
}

// ImageName is that of the image that an app runs, as its user knows it.
func (s Spec) ImageName() string {
	if s.Image != nil {
		return s.Image.From
	}
	name, _ := s.Values["image"].(string)
	return name
}

// Commands returns the command of each process and of the release: the app's own, or else its Procfile's.
func (s Spec) Commands() map[string]string {
	commands, values := map[string]string{}, s.ImageValues()
	if s.Image != nil {
		maps.Copy(commands, s.Image.Procfile)
	}
	if len(values.Command) > 0 {
		delete(commands, WebProcess)
	}
	for name, process := range values.Processes {
		if process.Command != "" {
			commands[name] = process.Command
		}
	}
	if values.Release != "" {
		commands[ReleaseProcess] = values.Release
	}
	return commands
}

// HasWeb is false only for code whose Procfile has other processes, and no web process.
func (s Spec) HasWeb() bool {
	if s.Image == nil || len(s.ImageValues().Command) > 0 || s.Commands()[WebProcess] != "" {
		return true
	}
	return !slices.ContainsFunc(slices.Collect(maps.Keys(s.Image.Procfile)), func(name string) bool {
		return name != ReleaseProcess
	})
}

// Processes lists those that the app has, the web process first.
func (s Spec) Processes() (list []store.Process) {
	values, one := s.ImageValues(), 1
	if s.HasWeb() {
		list = append(list, store.Process{Name: WebProcess, Replicas: *cmp.Or(values.Replicas, &one)})
	}
	for _, name := range slices.Sorted(maps.Keys(s.Commands())) {
		if name != WebProcess && name != ReleaseProcess {
			list = append(list, store.Process{Name: name, Replicas: *cmp.Or(values.Processes[name].Replicas, &one)})
		}
	}
	return list
}

// WebPort is the PORT of an app that is built from code: the first that its settings name, or else its image's.
func (s Spec) WebPort() string {
	values := s.ImageValues()
	named := []string{values.Env["PORT"]}
	for _, site := range *cmp.Or(s.Websites, new([]Website)) {
		named = append(named, string(site.Port))
	}
	for _, port := range values.Ports {
		named = append(named, strconv.Itoa(port))
	}
	declared := cmp.Or(s.Image, &store.KeptImage{}).Port
	return cmp.Or(append(named, strconv.Itoa(cmp.Or(declared, DefaultPort)))...)
}

// maxProcessName leaves room for the app's name in a label.
const maxProcessName = 20

// CheckProcessName checks that of a process or of a cron job.
func CheckProcessName(thing, name string) error {
	if nameForm.MatchString(name) && len(name) <= maxProcessName {
		return nil
	}
	return errs.Invalid.Errorf("%q cannot name a %s", text.Shorten(name, 40), thing).
		Hint("use up to %d lower-case letters, digits and single hyphens, starting with a letter", maxProcessName)
}

var (
	plainCommand = regexp.MustCompile(`^[\w@%+:,./-]+( +[\w@%+=:,./-]+)*$`)
	shellWords   = []string{".", "cd", "eval", "exec", "exit", "export", "source"}
)

// Words returns how a command is run. One that needs no shell gets none, as its image may have none.
func Words(command string) []string {
	words := strings.Fields(command)
	if len(words) == 0 || plainCommand.MatchString(command) && !slices.Contains(shellWords, words[0]) {
		return words
	}
	return []string{"/bin/sh", "-c", command}
}

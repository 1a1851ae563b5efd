// Package appedit writes what a command's flags or a form say into an app's file, and into the secrets that go with
// it. It checks only what it must to write the file; the plan checks the result.
package appedit

import (
	"reflect"
	"slices"

	"dodo/apps"
	"dodo/store"
)

// None empties a list, such as that of websites.
const None = "none"

// Settings are the changes that a command makes to an app's file. What is empty stays as it is.
type Settings struct {
	// Source, Repo, Version and Credentials are as in the file. Archive is a chart, or a compose file's
	// folder, to put into the repository in their place.
	Source, Repo, Version, Credentials string
	Archive                            []byte
	// Values is a YAML file. Set and SetString, each KEY=VALUE, come after it.
	Values         []byte
	Set, SetString []string
	// SetSecret, each KEY=NAME, fills values from secrets.
	SetSecret []string
	// Unset are keys that go back to the chart's defaults, before any is set.
	Unset []string
	// Each Expose goes with the Subdomain, Host and Path at the same place.
	Expose, Subdomain, Host, Path []string
	StripPrefix                   *bool
	// RedirectFrom are hosts that lead to a website, and RemoveHosts those that the app gives up.
	RedirectFrom, RemoveHosts []string
	Publish                   []string
	// Mounts are VOLUME[/FOLDER]:PATH[:ro].
	Mounts []string
	// Network and Auth are as in the file. Each of the lists replaces the file's.
	Network, Auth            string
	Groups, AuthExempt, OIDC []string
	// Clusters and Needs are an infrastructure app's.
	Clusters string
	Needs    []string
	Image    ImageSettings
	Build    BuildSettings
	// SleepAfter is as in the file. Each part of Backup replaces that of the hook, and a Dump of None removes it.
	SleepAfter string
	Backup     apps.Hook
	// ReuseData lets a new app take the volumes that another program of its name has left.
	ReuseData bool
}

// ImageSettings are the inputs of an app that runs one image.
type ImageSettings struct {
	Image   string
	Command []string
	// Env are NAME=VALUE, and Secrets NAME=SECRET. EnvFile is a .env file.
	Env, Secrets []string
	EnvFile      []byte
	// ExpandEnv has the file read as Docker Compose reads it.
	ExpandEnv bool
	// Volumes are [NAME:]PATH[:SIZE].
	Volumes             []string
	Ports               []int
	Replicas            *int
	Memory, CPU, Health string
	// Kept is an image that dodo has been given, in place of Image.
	Kept *store.KeptImage
	// IsDeploy means that the app goes on being built from code, which any other image ends.
	IsDeploy bool
	// Processes are NAME=COMMAND, and Scale NAME=NUMBER. Release is a command.
	Processes, Scale []string
	Release          string
	// Links are APP[:VARIABLE], and Unlink the apps alone.
	Links, Unlink []string
	// Grace and StartTimeout are in seconds.
	Grace, StartTimeout *int
	Rollout             string
}

// BuildSettings are those of an app that is built from code.
type BuildSettings struct {
	// FromCode makes it such an app, as any other of these does.
	FromCode bool
	// These are as in the app's file. None takes one back to its default.
	Git, Credentials, Branch, Dir, Dockerfile string
	// Args are NAME=VALUE, and Secrets ID=SECRET.
	Args, Secrets      []string
	PreviewsWith       []string
	PreviewsSleepAfter string
}

// IsEmpty reports whether the settings ask for no change.
func (s BuildSettings) IsEmpty() bool { return reflect.ValueOf(s).IsZero() }

// ChangesImage reports whether the app is to be built again for them.
func (s BuildSettings) ChangesImage() bool {
	s.FromCode, s.PreviewsWith, s.PreviewsSleepAfter, s.Credentials = false, nil, "", ""
	return !s.IsEmpty()
}

// IsEmpty reports whether the settings ask for no change.
func (s Settings) IsEmpty() bool { return reflect.ValueOf(s).IsZero() }

// FromForm returns the settings that turn one form into the other.
func FromForm(before, after apps.Form) Settings {
	// Set is never nil, as an update with no settings at all would take a newer chart.
	s := Settings{Set: append([]string{}, after.Assignments(before)...)}
	if after.Network != before.Network {
		s.Network = after.Network
	}
	if after.CanExpose && after.Expose != "" {
		s.Expose = []string{after.Expose}
	}
	// A command that names only one of these has the other follow. A form shows both, so both count.
	sameGroups := slices.Equal(slices.Sorted(slices.Values(after.Groups)), slices.Sorted(slices.Values(before.Groups)))
	if after.Auth != before.Auth || !sameGroups {
		s.Auth, s.Groups = after.Auth, append([]string{None}, after.Groups...)
	}
	return s
}

func withoutNone(list []string) []string {
	return slices.DeleteFunc(slices.Clone(list), func(item string) bool { return item == None })
}

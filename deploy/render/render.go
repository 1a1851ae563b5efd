// Package render runs charts' templates. A chart is an untrusted program, and
// a Go template can be neither cancelled nor capped, so this happens in child
// processes with limits on memory and time. Rendering changes nothing, so a
// child can be killed at any moment.
package render

import (
	"encoding/json"
	"fmt"
	"strings"

	"dodo/deploy/compose"
	"dodo/store/util/errs"
)

// Request asks for one chart to be rendered as one release.
type Request struct {
	Chart     []byte // an archive
	Values    json.RawMessage
	Name      string
	Namespace string
	Revision  int
	Upgrade   bool
	// Cluster is nil if there is none to ask.
	Cluster *Cluster
	// Compose, if it is set, takes the place of Chart.
	Compose *compose.Input
	// ListSwitches asks for those alone.
	ListSwitches bool
}

// Cluster is what templates may learn of a cluster.
type Cluster struct {
	Version     string
	APIVersions []string
	// With a Kubeconfig, lookup reads the cluster, as the user As if one is given.
	Kubeconfig []byte
	As         string
}

// Result is a rendered chart.
type Result struct {
	// Chart is the chart as Helm records it in a release.
	Chart json.RawMessage
	// Files are the templates' output, notes and hooks included, by path in the chart.
	Files   map[string]string
	Objects []Object
	// CRDs are the objects in the crds folders.
	CRDs []Object
	// Compose says what has become of a compose file.
	Compose compose.Report
	// Switches are by template.
	Switches map[string][]Switch
}

// Object is one Kubernetes object of a chart.
type Object struct {
	Template string
	Hook     bool
	JSON     json.RawMessage
}

// Error is a fault of the chart or its values, so trying again does not help.
type Error struct {
	// Cause is empty if there are Values.
	Cause  string
	Values []BadValue
	// Refusals are those of a compose file, which Cause repeats.
	Refusals compose.Refusals
	// hint is the end of Cause, if that has advice.
	hint string
}

// overLimit is the fault of a chart that takes too much time or memory.
func overLimit(format string, args ...any) *Error {
	const hint = "look for an endless loop in its templates"
	return &Error{Cause: fmt.Sprintf(format, args...) + "; " + hint, hint: hint}
}

func (e *Error) Code() errs.Code   { return errs.Invalid }
func (e *Error) ShellHint() string { return e.hint }

// BadValue is a value that the chart's schema refuses. It never quotes the value.
type BadValue struct {
	Path  []string
	Cause string
}

func (b BadValue) String() string {
	if len(b.Path) == 0 {
		return "the values " + b.Cause
	}
	return fmt.Sprintf("value %s %s", strings.Join(b.Path, "."), b.Cause)
}

func (e *Error) Error() string {
	var lines []string
	for _, bad := range e.Values {
		lines = append(lines, bad.String())
	}
	return e.Cause + strings.Join(lines, "\n")
}

type response struct {
	Result *Result
	Error  *Error
}

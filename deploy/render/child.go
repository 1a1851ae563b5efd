package render

import (
	"bytes"
	"encoding/gob"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"maps"
	"os"
	"path"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"

	"helm.sh/helm/v3/pkg/action"
	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chart/loader"
	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v3/pkg/engine"
	"helm.sh/helm/v3/pkg/releaseutil"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/yaml"

	"dodo/store/util/text"
)

// ChildCommand is the argument with which the pool starts this program again.
// The program must then call Serve.
const ChildCommand = "render-charts"

const (
	// The largest public charts render within 150 MiB.
	memoryLimit = 512 << 20
	// outputLimit is what can still fit, compressed, in Helm's record of a release.
	outputLimit = 16 << 20
)

// Serve answers requests from standard input until that closes.
func Serve() error {
	if err := syscall.Setrlimit(syscall.RLIMIT_DATA, &syscall.Rlimit{Cur: memoryLimit, Max: memoryLimit}); err != nil {
		return fmt.Errorf("limit memory: %w", err)
	}
	debug.SetMemoryLimit(memoryLimit / 2)
	debug.SetMaxStack(memoryLimit / 8)
	log.SetOutput(io.Discard) // Helm's warnings quote values

	// Rendering goes on beside reading, so that a chart that never ends does
	// not outlive the parent.
	requests := make(chan Request)
	go func() {
		out := gob.NewEncoder(os.Stdout)
		for req := range requests {
			result, err := render(req)
			fault, ok := errors.AsType[*Error](err)
			if err != nil && !ok {
				fault = &Error{Cause: err.Error()[:min(len(err.Error()), 4000)]}
			}
			_ = out.Encode(response{result, fault}) // only fails once the parent is gone
		}
	}()
	for in := gob.NewDecoder(os.Stdin); ; {
		var req Request
		if err := in.Decode(&req); err != nil {
			return nil // the parent is gone
		}
		requests <- req
	}
}

// render does what helm install does before it touches the cluster.
func render(req Request) (*Result, error) {
	if req.Compose != nil {
		return renderCompose(*req.Compose)
	}
	ch, err := loader.LoadArchive(bytes.NewReader(req.Chart))
	if err != nil {
		return nil, err
	}
	decodeText(ch)
	caps, err := capabilities(req.Cluster)
	if err != nil {
		return nil, err
	}
	if err := checkInstallable(ch, caps, req.Cluster != nil); err != nil {
		return nil, err
	}
	var given map[string]any
	if err := utiljson.Unmarshal(req.Values, &given); err != nil {
		return nil, err
	}
	if err := chartutil.ProcessDependenciesWithMerge(ch, given); err != nil {
		return nil, err
	}
	// Helm's own schema check would follow file: and http: references.
	values, err := chartutil.ToRenderValuesWithSchemaValidation(ch, given, chartutil.ReleaseOptions{
		Name: req.Name, Namespace: req.Namespace, Revision: req.Revision,
		IsInstall: !req.Upgrade, IsUpgrade: req.Upgrade,
	}, caps, true)
	if err != nil {
		return nil, err
	}
	merged, _ := values["Values"].(chartutil.Values)
	if req.ListSwitches {
		return &Result{Switches: switchesOf(ch, merged, "", nil, nil)}, nil
	}
	if err := checkValues(ch, merged); err != nil {
		return nil, err
	}
	templates, err := newEngine(req.Cluster)
	if err != nil {
		return nil, err
	}
	files, err := templates.Render(ch, values)
	if err != nil {
		return nil, err
	}
	return collect(ch, files)
}

// decodeText lets templates and schemas be saved in any way. What is not text stays as it is.
func decodeText(ch *chart.Chart) {
	files := []*[]byte{&ch.Schema}
	for _, template := range ch.Templates {
		files = append(files, &template.Data)
	}
	for _, data := range files {
		if decoded, err := text.Decode(*data); err == nil && len(*data) > 0 {
			*data = []byte(decoded)
		}
	}
	for _, sub := range ch.Dependencies() {
		decodeText(sub)
	}
}

func capabilities(cluster *Cluster) (*chartutil.Capabilities, error) {
	caps := chartutil.DefaultCapabilities.Copy()
	// Helm's default is too old for many charts.
	name := "v1.34.0"
	if cluster != nil {
		name, caps.APIVersions = cluster.Version, cluster.APIVersions
	}
	version, err := chartutil.ParseKubeVersion(name)
	if err != nil {
		return nil, err
	}
	caps.KubeVersion = *version
	return caps, nil
}

func checkInstallable(ch *chart.Chart, caps *chartutil.Capabilities, versionKnown bool) error {
	if ch.Metadata.Type == "library" {
		return errors.New("it is a library chart, which cannot be installed")
	}
	need, have := ch.Metadata.KubeVersion, caps.KubeVersion.String()
	if versionKnown && need != "" && !chartutil.IsCompatibleRange(need, have) {
		return fmt.Errorf("the chart needs Kubernetes %s, and the cluster runs %s", need, have)
	}
	if err := action.CheckDependencies(ch, ch.Metadata.Dependencies); err != nil {
		return fmt.Errorf("%w; run `helm dependency build` in the chart's folder first", err)
	}
	return nil
}

func newEngine(cluster *Cluster) (engine.Engine, error) {
	if cluster == nil || cluster.Kubeconfig == nil {
		return engine.Engine{}, nil
	}
	config, err := clientcmd.RESTConfigFromKubeConfig(cluster.Kubeconfig)
	if err != nil {
		return engine.Engine{}, err
	}
	config.QPS = -1
	if cluster.As != "" {
		config.Impersonate.UserName, config.Impersonate.Groups = cluster.As, nil
	}
	return engine.New(config), nil
}

func collect(ch *chart.Chart, files map[string]string) (result *Result, err error) {
	result = &Result{Files: map[string]string{}}
	result.Chart, err = json.Marshal(ch)
	if err != nil {
		return nil, err
	}
	budget := outputLimit - len(result.Chart)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		text := files[name]
		budget -= len(text)
		if strings.TrimSpace(text) == "" {
			continue
		}
		name = strings.TrimPrefix(name, ch.Name()+"/")
		result.Files[name] = text
		if strings.HasSuffix(name, "NOTES.txt") {
			continue
		}
		result.Objects, err = appendObjects(result.Objects, name, text, &budget)
		if err != nil {
			return nil, err
		}
	}
	for _, crd := range ch.CRDObjects() {
		result.CRDs, err = appendObjects(result.CRDs, path.Clean(crd.Name), string(crd.File.Data), &budget)
		if err != nil {
			return nil, err
		}
	}
	if budget < 0 {
		return nil, errTooLarge
	}
	return result, nil
}

var errTooLarge = fmt.Errorf("the chart renders to more than the limit of %d MiB", outputLimit>>20)

func parseDocument(document string) (data []byte, head releaseutil.SimpleHead, err error) {
	data, err = yaml.YAMLToJSON([]byte(document))
	if err != nil {
		return nil, head, err
	}
	err = json.Unmarshal(data, &head)
	return data, head, err
}

// appendObjects parses a template's output here, under the limits, so that the
// parent only ever parses YAML that is known to be harmless.
func appendObjects(objects []Object, template, text string, budget *int) ([]Object, error) {
	if *budget < 0 {
		return nil, errTooLarge
	}
	documents := releaseutil.SplitManifests(text)
	for i := range len(documents) {
		data, head, err := parseDocument(documents[fmt.Sprintf("manifest-%d", i)])
		switch {
		case err != nil:
			return nil, fmt.Errorf("%s: its output is not a valid object: %w", template, err)
		case string(data) == "null":
			continue
		case head.Kind == "" || head.Version == "":
			return nil, fmt.Errorf("%s: it makes an object with no apiVersion or no kind", template)
		}
		hook := ""
		if head.Metadata != nil {
			hook = head.Metadata.Annotations["helm.sh/hook"]
		}
		*budget -= len(data)
		// dodo never runs a chart's tests.
		if !strings.HasPrefix(hook, "test") {
			objects = append(objects, Object{Template: template, Hook: hook != "", JSON: data})
		}
	}
	return objects, nil
}

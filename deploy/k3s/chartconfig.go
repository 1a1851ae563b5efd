package k3s

import (
	"bytes"
	"context"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/util/retry"

	"dodo/deploy/kube"
	"dodo/deploy/object"
	"dodo/store"
)

// k3s installs its Traefik from a HelmChart, and adds the values of the HelmChartConfig of the same name.

const chartName = "traefik"

var helmAPI = schema.GroupVersion{Group: "helm.cattle.io", Version: "v1"}

func (c *Client) helmObjects(resource string) dynamic.ResourceInterface {
	return c.conn.Admin.Dynamic.Resource(helmAPI.WithResource(resource)).Namespace(metav1.NamespaceSystem)
}

// InstallsTraefik reports whether k3s looks after a Traefik, which comes some time after its API server is up.
func (c *Client) InstallsTraefik(ctx context.Context) (bool, error) {
	_, err := c.helmObjects("helmcharts").Get(ctx, chartName, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return false, nil
	}
	return err == nil, err
}

// ConfigureTraefik has k3s close the gaps of its Traefik, and reports whether it has asked for anything. It only adds
// to the operator's values. It leaves them alone if a program keeps them, such as k3s itself from its manifests folder,
// as that would undo the change. proxies, with commas between, are the addresses of a cluster's agent, if it has one.
func (c *Client) ConfigureTraefik(ctx context.Context, proxies string) (asked bool, err error) {
	chart, err := c.helmObjects("helmcharts").Get(ctx, chartName, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return false, nil
	}
	if err != nil || mayHaveSameValues(chart) {
		return false, err
	}
	gaps, err := c.TraefikGaps(ctx, metav1.NamespaceSystem)
	if err != nil {
		return false, err
	}
	balancers, err := c.Balancers(ctx)
	if err != nil {
		return false, err
	}
	// Another load balancer may count on reaching Traefik through every node.
	gaps.HidesVisitors = gaps.HidesVisitors && balancers.ServiceLB && !balancers.MetalLB
	gaps.proxies = proxies
	if !gaps.Settable() && proxies == "" {
		return false, nil
	}
	raced := func(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }
	err = retry.OnError(retry.DefaultRetry, raced, func() (err error) {
		asked, err = c.addToConfig(ctx, gaps)
		return err
	})
	return asked, kube.ObjectError(store.Object{Kind: "HelmChartConfig", Name: chartName}, err)
}

// mayHaveSameValues holds for a HelmChart of the operator's own, whose values a HelmChartConfig would replace.
func mayHaveSameValues(chart *unstructured.Unstructured) bool {
	spec := string(object.JSON(chart.Object["spec"]))
	return slices.ContainsFunc([]string{"additionalArguments", "externalTrafficPolicy", "valuesSecrets"},
		func(key string) bool { return strings.Contains(spec, key) })
}

func (c *Client) addToConfig(ctx context.Context, gaps Gaps) (changed bool, err error) {
	configs := c.helmObjects("helmchartconfigs")
	config, err := configs.Get(ctx, chartName, metav1.GetOptions{})
	isNew := apierrors.IsNotFound(err)
	if isNew {
		config, err = &unstructured.Unstructured{}, nil
		config.SetGroupVersionKind(helmAPI.WithKind("HelmChartConfig"))
		config.SetName(chartName)
	}
	if err != nil || slices.ContainsFunc(config.GetManagedFields(), isByProgram) {
		return false, err
	}
	values, changed := addValues(object.StringAt(config.Object, "spec", "valuesContent"), gaps)
	if !changed {
		return false, nil
	}
	object.MapAt(config.Object, "spec")["valuesContent"] = values
	if isNew {
		_, err = configs.Create(ctx, config, metav1.CreateOptions{FieldManager: kube.FieldManager})
	} else {
		_, err = configs.Update(ctx, config, metav1.UpdateOptions{FieldManager: kube.FieldManager})
	}
	return true, err
}

func isByProgram(entry metav1.ManagedFieldsEntry) bool {
	return entry.Manager != kube.FieldManager && !strings.HasPrefix(entry.Manager, "kubectl")
}

// addValues keeps all that the values have, comments included. It adds nothing where it cannot follow them.
func addValues(values string, gaps Gaps) (result string, changed bool) {
	var document yaml.Node
	if err := yaml.Unmarshal([]byte(values), &document); err != nil {
		return values, false
	}
	kept := ""
	if len(document.Content) == 0 {
		// The parser drops a text of comments alone.
		document = yaml.Node{Kind: yaml.DocumentNode, Content: []*yaml.Node{{Kind: yaml.MappingNode}}}
		kept = strings.TrimLeft(strings.TrimSpace(values)+"\n", "\n")
	}
	root := document.Content[0]
	addedFlags := addFlags(root, gaps)
	addedPolicy := gaps.HidesVisitors && addTrafficPolicy(root)
	addedTrust := gaps.proxies != "" && addTrust(root, gaps)
	if !addedFlags && !addedPolicy && !addedTrust {
		return values, false
	}
	out := bytes.NewBufferString(kept)
	encoder := yaml.NewEncoder(out)
	encoder.SetIndent(2)
	if err := encoder.Encode(&document); err != nil {
		return values, false
	}
	return out.String(), true
}

const addedComment = "added by dodo"

// addTrust renews the proxies that dodo has named before, and leaves those that the operator has.
func addTrust(root *yaml.Node, gaps Gaps) (changed bool) {
	list, flag := child(root, "additionalArguments", yaml.SequenceNode), TrustFlag(gaps.proxies)
	if list == nil {
		return false
	}
	for _, item := range list.Content {
		if hasFlag([]string{item.Value}, flag) {
			changed = item.Value != flag && strings.Contains(item.LineComment, addedComment)
			if changed {
				item.Value = flag
			}
			return changed
		}
	}
	if gaps.trustsProxy {
		return false
	}
	item := &yaml.Node{Kind: yaml.ScalarNode, Value: flag, LineComment: addedComment}
	list.Content, list.Style = append(list.Content, item), 0
	return true
}

func addFlags(root *yaml.Node, gaps Gaps) (added bool) {
	flags := gaps.flags()
	if len(flags) == 0 {
		return false
	}
	if gaps.slow {
		flags = append(flags, throttleFlag)
	}
	list := child(root, "additionalArguments", yaml.SequenceNode)
	if list == nil {
		return false
	}
	for _, flag := range flags {
		isSame := func(item *yaml.Node) bool { return hasFlag([]string{item.Value}, flag) }
		if !slices.ContainsFunc(list.Content, isSame) {
			item := &yaml.Node{Kind: yaml.ScalarNode, Value: flag, LineComment: addedComment}
			list.Content, list.Style, added = append(list.Content, item), 0, true
		}
	}
	return added
}

func addTrafficPolicy(root *yaml.Node) (added bool) {
	spec := child(child(root, "service", yaml.MappingNode), "spec", yaml.MappingNode)
	policy := child(spec, "externalTrafficPolicy", yaml.ScalarNode)
	if policy == nil || policy.Value != "" {
		return false
	}
	policy.Value = "Local"
	if spec.Style != yaml.FlowStyle {
		policy.LineComment = addedComment
	}
	return true
}

// child returns the value of a key, which it adds if it is missing. It returns nil for a value of another kind, and
// wherever an anchor or a merge would give a change a wider meaning.
func child(mapping *yaml.Node, key string, kind yaml.Kind) *yaml.Node {
	if mapping == nil || mapping.Kind != yaml.MappingNode {
		return nil
	}
	for pair := range slices.Chunk(mapping.Content, 2) {
		name, value := pair[0].Value, pair[1]
		switch {
		case name == "<<", name == key && (value.Kind != kind || value.Anchor != ""):
			return nil
		case name == key:
			return value
		}
	}
	value := &yaml.Node{Kind: kind}
	mapping.Content = append(mapping.Content, &yaml.Node{Kind: yaml.ScalarNode, Value: key}, value)
	return value
}

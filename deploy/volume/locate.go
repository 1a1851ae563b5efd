package volume

import (
	"cmp"
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"dodo/deploy/kube"
)

// selectedNode is on a claim whose volume was made for a pod on that node.
const selectedNode = "volume.kubernetes.io/selected-node"

// whereabouts say where claims are in their cluster.
type whereabouts struct {
	unbound []string
	claims  map[string]corev1.PersistentVolumeClaim
	// mounted has the node on which a pod has each claim now.
	mounted map[string]string
}

// locate looks at an app's claims or, with no app, at those of all.
func (c *Client) locate(ctx context.Context, ns kube.Namespace, app string) (whereabouts, error) {
	w := whereabouts{claims: map[string]corev1.PersistentVolumeClaim{}, mounted: map[string]string{}}
	chosen := kube.OfApp(app)
	if app == "" {
		chosen.LabelSelector = kube.AppLabel
	}
	claims, err := c.conn.Admin.Core.PersistentVolumeClaims(ns.Name()).List(ctx, chosen)
	if err != nil {
		return w, err
	}
	for _, claim := range claims.Items {
		w.claims[claim.Name] = claim
		if claim.Status.Phase != corev1.ClaimBound {
			w.unbound = append(w.unbound, claim.Name)
		}
	}
	pods, err := c.conn.Admin.Core.Pods(ns.Name()).List(ctx, metav1.ListOptions{FieldSelector: "status.phase=Running"})
	if err != nil {
		return w, err
	}
	for _, pod := range pods.Items {
		for _, v := range pod.Spec.Volumes {
			if v.PersistentVolumeClaim != nil && pod.DeletionTimestamp == nil {
				w.mounted[v.PersistentVolumeClaim.ClaimName] = pod.Spec.NodeName
			}
		}
	}
	return w, nil
}

// byNode joins the claims that stand alone and are on one node. A volume may be mounted on only one node at a time.
func (w whereabouts) byNode(groups []placement) (joined []placement) {
	at := map[string]int{}
	for _, group := range groups {
		claim := w.claims[group.claims[0]]
		node := cmp.Or(w.mounted[claim.Name], claim.Annotations[selectedNode])
		if len(group.claims) > 1 || claim.Status.Phase != corev1.ClaimBound || node == "" {
			joined = append(joined, group)
			continue
		}
		if _, ok := at[node]; !ok {
			at[node], joined = len(joined), append(joined, placement{})
		}
		into := &joined[at[node]]
		into.claims, into.pods = append(into.claims, claim.Name), append(into.pods, group.pods...)
		into.node = cmp.Or(into.node, w.mounted[claim.Name])
	}
	return joined
}

func (w whereabouts) sizeOf(claims []string) (size int64) {
	for _, name := range claims {
		requests := w.claims[name].Spec.Resources.Requests
		size += requests.Storage().Value()
	}
	return size
}

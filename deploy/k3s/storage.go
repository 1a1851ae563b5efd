package k3s

import (
	"context"

	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"dodo/deploy/object"
)

// AllowGrowth lets the claims of k3s's storage class grow. Its volumes are folders that have no size, so only the
// number in the quota changes, and Kubernetes would refuse even that.
func (c *Client) AllowGrowth(ctx context.Context) error {
	classes := c.conn.Admin.Dynamic.Resource(storagev1.SchemeGroupVersion.WithResource("storageclasses"))
	class, err := classes.Get(ctx, "local-path", metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil
	}
	if err != nil || object.StringAt(class.Object, "provisioner") != "rancher.io/local-path" {
		return err
	}
	patch := []byte(`{"allowVolumeExpansion":true}`)
	_, err = classes.Patch(ctx, class.GetName(), types.MergePatchType, patch, metav1.PatchOptions{})
	return err
}

package unsplit

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"dodo/store"
	"dodo/store/util/text"
)

var policyPreamble = regexp.MustCompile(`^ValidatingAdmissionPolicy 'dodo-.* denied request: `)

// refusedError means that the cluster will not take an object as it is.
type refusedError struct{ error }

// objectError starts an error with the object that it concerns, and spares the
// reader the API server's dumps of whole values.
func objectError(o store.Object, err error) error {
	refusal, ok := errors.AsType[*apierrors.StatusError](err)
	if err == nil {
		return nil
	} else if !ok {
		return fmt.Errorf("%s: %w", o, err)
	}
	var causes []string
	for _, cause := range cmp.Or(refusal.ErrStatus.Details, &metav1.StatusDetails{}).Causes {
		switch message := cause.Message; {
		case strings.Contains(message, "immutable") || strings.Contains(message, "may not change"):
			causes = append(causes, cause.Field+" is immutable; undo that change, or remove the app and install it again")
		case cause.Field == "":
			causes = append(causes, policyPreamble.ReplaceAllString(message, "refused by the environment's walls: "))
		default:
			causes = append(causes, cause.Field+": "+text.Shorten(message, 300))
		}
	}
	err = fmt.Errorf("%s: %s", o, text.Line(cmp.Or(strings.Join(causes, "; "), text.Shorten(refusal.Error(), 600))))
	if strings.Contains(refusal.Error(), "attempting to grant RBAC permissions") {
		err = fmt.Errorf("%s is refused: it grants rights that an environment's apps may not have; %s: %s",
			o, withoutRBAC, text.Line(text.Shorten(refusal.Error(), 600)))
	}
	if strings.Contains(refusal.Error(), "status unknown for quota") {
		return TransientError{err} // a new quota has not been counted yet
	}
	if apierrors.IsForbidden(refusal) || apierrors.IsInvalid(refusal) {
		return refusedError{err}
	}
	return err
}

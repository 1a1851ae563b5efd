package kube

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"dodo/store"
	"dodo/store/util/errs"
	"dodo/store/util/text"
)

// UnreachableError means that work must wait for the cluster.
type UnreachableError struct {
	cluster string
	cause   error
	// Back is closed when the cluster answers again.
	Back <-chan struct{}
}

func (e *UnreachableError) Error() string {
	return fmt.Sprintf("cluster %s is unreachable (%v)", e.cluster, e.cause)
}

func (e *UnreachableError) Code() errs.Code { return errs.Unavailable }

// TransientError is a failure that may well pass. It does not unwrap, so that its cause is not taken for the outcome.
type TransientError struct{ Err error }

func (e TransientError) Error() string     { return e.Err.Error() }
func (e TransientError) Code() errs.Code   { return errs.Unavailable }
func (e TransientError) ShellHint() string { return errs.HintOf(e.Err) }

// RefusedError means that the cluster will not take an object as it is.
type RefusedError struct{ Err error }

func (e RefusedError) Error() string   { return e.Err.Error() }
func (e RefusedError) Code() errs.Code { return errs.Invalid }
func (e RefusedError) Unwrap() error   { return e.Err }

// IsRefused reports whether err is a RefusedError.
func IsRefused(err error) bool { return errors.As(err, new(RefusedError)) }

type unknownKindError schema.GroupVersionKind

func (e unknownKindError) Error() string {
	return fmt.Sprintf("the cluster has no kind %s in %s", e.Kind, schema.GroupVersionKind(e).GroupVersion())
}

func (e unknownKindError) Code() errs.Code { return errs.Invalid }

// IsUnknownKind reports whether err says that the cluster does not serve a kind.
func IsUnknownKind(err error) bool { return errors.As(err, new(unknownKindError)) }

// IsGone reports whether err says that an object, or its whole kind, does not exist.
func IsGone(err error) bool { return apierrors.IsNotFound(err) || IsUnknownKind(err) }

const (
	// WithoutRBACHint is the advice for a chart that asks for too many rights.
	WithoutRBACHint = "turn it off in the chart's values, often with rbac.create=false"
	immutableHint   = "undo that change, or remove the app and install it again"
)

var policyPreamble = regexp.MustCompile(`^ValidatingAdmissionPolicy 'dodo-.* denied request: `)

// ObjectError starts an error with the object that it concerns, and spares the
// reader the API server's dumps of whole values.
func ObjectError(o store.Object, err error) error {
	if err == nil {
		return nil
	}
	refusal, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok {
		return fmt.Errorf("%s: %w", o, err)
	}
	err = explainStatus(o, refusal)
	if strings.Contains(refusal.Error(), "status unknown for quota") {
		return TransientError{err} // a new quota has not been counted yet
	}
	// A field that the kind does not have comes back as an internal error.
	isMisshapen := strings.Contains(refusal.Error(), "failed to create typed patch object")
	if apierrors.IsForbidden(refusal) || apierrors.IsInvalid(refusal) || isMisshapen {
		return RefusedError{err}
	}
	return err
}

func explainStatus(o store.Object, refusal *apierrors.StatusError) error {
	whole := text.Shorten(refusal.Error(), 600)
	if strings.Contains(refusal.Error(), "attempting to grant RBAC permissions") {
		return errs.Invalid.Errorf("%s is refused: it grants rights that an environment's apps may not have", o).
			Hint("%s: %s", WithoutRBACHint, text.Line(whole))
	}
	var causes []string
	for _, cause := range cmp.Or(refusal.ErrStatus.Details, &metav1.StatusDetails{}).Causes {
		switch message := cause.Message; {
		case strings.Contains(message, "immutable") || strings.Contains(message, "may not change"):
			causes = append(causes, cause.Field+" is immutable", immutableHint)
		case cause.Field == "":
			causes = append(causes, policyPreamble.ReplaceAllString(message, "refused by tenant isolation: "))
		default:
			causes = append(causes, cause.Field+": "+text.Shorten(message, 300))
		}
	}
	if last := len(causes) - 1; last > 0 && causes[last] == immutableHint {
		return errs.Invalid.Errorf("%s: %s", o, text.Line(strings.Join(causes[:last], "; "))).Hint(immutableHint)
	}
	return fmt.Errorf("%s: %s", o, text.Line(cmp.Or(strings.Join(causes, "; "), whole)))
}

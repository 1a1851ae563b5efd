package kube

import (
	"errors"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"dodo/store"
	"dodo/store/util/errs"
)

func TestObjectError(t *testing.T) {
	web, services := store.Object{Kind: "Service", Name: "web"}, schema.GroupResource{Resource: "services"}
	immutable := field.ErrorList{field.Invalid(field.NewPath("spec", "clusterIP"), "x", "field is immutable")}
	err := ObjectError(web, apierrors.NewInvalid(schema.GroupKind{Kind: "Service"}, "web", immutable))
	want := errs.Report{Error: "Service/web: spec.clusterIP is immutable", Hint: immutableHint, Code: errs.Invalid}
	if got := errs.ReportOf(err); got != want || !IsRefused(err) {
		t.Errorf("got %+v, want the refusal %+v", got, want)
	}
	err = ObjectError(web, apierrors.NewForbidden(services, "web", errors.New("status unknown for quota: q")))
	if !errors.As(err, new(TransientError)) || IsRefused(err) {
		t.Errorf("a quota that is not counted yet gives %#v", err)
	}
	if err := ObjectError(web, unknownKindError{Kind: "Service"}); !IsGone(err) || IsRefused(err) {
		t.Errorf("an unknown kind gives %#v", err)
	}
}

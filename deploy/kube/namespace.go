package kube

import (
	"cmp"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"dodo/deploy/object"
)

// What dodo marks its objects with.
const (
	FieldManager = "dodo"
	EnvLabel     = "dodo/env"
	AppLabel     = "dodo/app"
	IDLabel      = "dodo/env-id"
	// VolumesLabel keeps the pods of an app that share volumes on one node, and SharesLabel, with the name of a
	// shared volume after it, those of several apps.
	VolumesLabel = "dodo/volumes"
	SharesLabel  = "shares.dodo/"
	// AwaitVariable tells the first container of a compose service which others to wait for.
	AwaitVariable = "DODO_AWAIT"
	// ServiceAnnotation has the name by which users know a Service, if that is not its own.
	ServiceAnnotation = "dodo/service"
	// ProcessLabel names a pod's process, its cron job, or its service in a compose file.
	ProcessLabel   = "dodo/process"
	HashAnnotation = "dodo/hash"
	// OwnPrefix starts the name of every object that dodo puts beside a tenant's.
	OwnPrefix = "dodo-"
)

const (
	// HelperImage runs dodo's own scripts in a cluster. They are written for this version.
	HelperImage = "busybox:1.35"
	// StaticHelperImage has a busybox that needs no library, so that a copy of it runs in any image.
	StaticHelperImage = "busybox:1.35-musl"
	// KeptImages is in the name of each image that dodo keeps, before its environment's ID. Admission goes by it.
	KeptImages = "dodo-images"
	// AwaitPolicyContainer is the init container that dodo puts before a tenant's.
	AwaitPolicyContainer = OwnPrefix + "await-policy"
)

// Namespace is where apps run: an environment's namespace, or dodo's own.
type Namespace struct {
	// Env and ID are empty for dodo's own.
	Env, ID string
	// Builds means the environment's second namespace, for its builders, to which it has no rights.
	Builds bool
}

// System is dodo's own namespace, for infrastructure apps.
var System = Namespace{}

// Name is the namespace's name in the cluster.
func (n Namespace) Name() string {
	if n == System {
		return "dodo-system"
	}
	if n.Builds {
		return "build-" + n.Env
	}
	return "env-" + n.Env
}

// ForBuilds returns the namespace of an environment's builders.
func (n Namespace) ForBuilds() Namespace { return Namespace{Env: n.Env, ID: n.ID, Builds: true} }

// Installer is the user who installs the namespace's charts. It is no service
// account, so no pod can run as it.
func (n Namespace) Installer() string {
	if n == System {
		return ""
	}
	return "dodo:installer:" + n.Env
}

// Label is the value of EnvLabel. No environment can be named infra.
func (n Namespace) Label() string { return cmp.Or(n.Env, "infra") }

// Place returns the namespace that an object of n goes to, given the one that it names itself.
func (n Namespace) Place(named string, mapping *meta.RESTMapping) string {
	if mapping.Scope == meta.RESTScopeRoot {
		return ""
	}
	return cmp.Or(named, n.Name())
}

// OwnName names an object that dodo derives for an app. Traefik tells backends
// apart only by namespace-service-port, which environment a with Service b-web
// shares with environment a-b and Service web. The ID at the end keeps them apart.
func (n Namespace) OwnName(app, purpose string) string {
	// Traefik would not find a middleware with a preview's two hyphens in its name.
	app = strings.ReplaceAll(app, "--", "-")
	return fmt.Sprintf("%s%s-%s-%s", OwnPrefix, app, object.Digest([]byte(purpose))[:6], n.ID)
}

// OfApp selects an app's objects.
func OfApp(app string) metav1.ListOptions {
	return metav1.ListOptions{LabelSelector: AppLabel + "=" + app}
}

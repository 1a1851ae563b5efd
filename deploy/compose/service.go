package compose

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/compose-spec/compose-go/v2/types"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"dodo/deploy/object"
	"dodo/store/util/folder"
	"dodo/store/util/text"
)

// service is one of the file's, and what is being made of it.
type service struct {
	types.ServiceConfig
	file *source
	// keys are those that it has, with their values.
	keys     map[string]any
	settings serviceSettings
	image    Image
	// label is its name as DNS allows it, and workload that of its Deployment.
	label, workload string

	build *Build
	env   map[string]string
	ports []corev1.ServicePort
	// hasPorts means that the file or the app's settings name one, and not only its image.
	hasPorts bool
	// probed is the port that must be open for it to count as ready, if it has no check of its own.
	probed int32
	storage
	// bundle has the files of the app's folder that it mounts.
	bundle folder.Files
	// hash changes with all that replaces its pods.
	hash    string
	objects []any
	becomes []string
}

func (t *translation) addService(f *source, config types.ServiceConfig, keys map[string]any) {
	s := &service{
		ServiceConfig: config, file: f, keys: keys, settings: t.settings.Services[config.Name],
		image: t.Images[config.Name],
		label: text.Label(config.Name), bundle: folder.Files{},
	}
	s.workload = t.App + "." + s.label
	for _, other := range t.services {
		if other.label == s.label {
			t.refuse(s, "its name is too like that of "+other.Name+" to be told apart in DNS", "rename one")
			return
		}
	}
	switch {
	case len(validation.IsValidLabelValue(s.Name)) > 0 || strings.HasPrefix(s.label, "dodo-"):
		t.refuse(s, "a service's name has up to 63 characters, starts and ends with a letter or a digit, "+
			"and does not start with dodo-", "rename it")
	case len(t.services) == maxServices:
		t.refuseAt(f, []string{"services"}, fmt.Sprintf("an app may have up to %d", maxServices), "split the file")
	case s.Image == "" && s.Build == nil:
		t.refuse(s, "it has neither an image nor a build", "give it one, or remove it")
	default:
		t.services[s.Name] = s
	}
}

// refuse names something at some keys of a service.
func (t *translation) refuse(s *service, cause, hint string, keys ...string) {
	t.refuseAt(s.file, append([]string{"services", s.Name}, keys...), cause, hint)
}

// note is refuse for what is only done in another way.
func (t *translation) note(s *service, remark string, keys ...string) {
	t.notef("%s: %s: %s", s.file.place(append([]string{"services", s.Name}, keys...)...), s.Name, remark)
}

func (s *service) describe(format string, args ...any) {
	s.becomes = append(s.becomes, fmt.Sprintf(format, args...))
}

func (s *service) report() Service {
	report := Service{Name: s.Name, Build: s.build, Replicas: s.replicas(), Becomes: s.becomes}
	if s.build == nil {
		report.Image = s.Image
	}
	return report
}

func (s *service) replicas() int { return *cmp.Or(s.settings.Replicas, new(s.GetScale())) }

func (s *service) addSecret(name string, data map[string][]byte) {
	secret := &corev1.Secret{TypeMeta: core("Secret"), ObjectMeta: metav1.ObjectMeta{Name: name}, Data: data}
	s.objects = append(s.objects, secret)
}

func core(kind string) metav1.TypeMeta { return metav1.TypeMeta{APIVersion: "v1", Kind: kind} }

// fitName shortens a name to what a label of DNS holds, and keeps it apart from others.
func fitName(name string) string {
	if len(name) <= validation.DNS1123LabelMaxLength {
		return name
	}
	return strings.TrimRight(name[:54], "-.") + "-" + object.Digest([]byte(name))[:8]
}

// inOrderOfStart lists the services, each after those that it depends on.
func (t *translation) inOrderOfStart() (ordered []*service) {
	var visit func(s *service, above []*service)
	visit = func(s *service, above []*service) {
		if slices.Contains(ordered, s) {
			return
		}
		for _, name := range sortedKeys(s.DependsOn) {
			needed := t.services[name]
			switch {
			case needed == nil && s.DependsOn[name].Required:
				t.refuse(s, "the app has no service "+name, "remove it here, or turn its profile on", "depends_on")
			case needed == nil:
			case needed == s || slices.Contains(above, needed):
				t.refuse(s, "it and "+name+" would wait for each other", "remove one of the two", "depends_on")
			default:
				visit(needed, append(above, s))
				continue
			}
			delete(s.DependsOn, name)
		}
		ordered = append(ordered, s)
	}
	for _, name := range sortedKeys(t.services) {
		visit(t.services[name], nil)
	}
	if len(ordered) == 0 {
		t.refuseSetting("the compose file has no service to run",
			"add one, or turn on a profile with --env COMPOSE_PROFILES=NAME")
	}
	return ordered
}

// runsOnce reports whether a service does its work and ends. Few files say so, and most servers have no restart key.
func (t *translation) runsOnce(s *service) bool {
	if s.settings.Once != nil {
		return *s.settings.Once
	}
	isServer := s.hasPorts
	for _, other := range t.services {
		switch other.DependsOn[s.Name].Condition {
		case types.ServiceConditionCompletedSuccessfully:
			return true
		case types.ServiceConditionHealthy:
			isServer = true
		}
	}
	if isServer || s.Restart == types.RestartPolicyAlways || s.Restart == types.RestartPolicyUnlessStopped {
		return false
	}
	runsItsOwn := len(s.Command)+len(s.Entrypoint) > 0
	isServer = s.HealthCheck != nil && len(s.HealthCheck.Test) > 1 ||
		!runsItsOwn && (len(s.image.Config.Ports) > 0 || databaseFolder(s.Image) != "")
	return taskName.MatchString(s.label) || s.Restart == types.RestartPolicyNo && !isServer
}

var taskName = regexp.MustCompile(`(^|-)(init|migrat(e|or|ions?)|setup|seed|bootstrap|create-?buckets?)(-|$)`)

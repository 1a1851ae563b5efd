package tenancy

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"dodo/deploy/kube"
	"dodo/deploy/manifest"
	"dodo/deploy/object"
	"dodo/store/util/errs"
	"dodo/store/util/text"
)

// accessRules are the annotations by which other ingress controllers keep
// visitors out. Controllers copy each other's names, so as a rule the prefix does not count.
var accessRules = []struct {
	name *regexp.Regexp
	// prefix and value, if they are set, must be found in the annotation's.
	prefix, value *regexp.Regexp
}{
	// Passwords, tokens, client certificates and outside sign-in services.
	{name: oneOf(`auth-(type|url|secret|tls-secret|tls-verify-client|idp-.+)`, `basic-auth(-secret)?`, `oauth`,
		`jwt-key`, `client-ca`, `mutual-authentication`, `allow_any_authenticated_user`,
		`allowed_(users|domains|idp_claims)`)},
	// Lists of addresses and methods.
	{name: oneOf(`(ip[-_])?(white|allow|black|block|deny)-?list(-source-range)?`, `inbound-cidrs`,
		`security-group(s|-prefix-lists)`, `http-(allow|block)-methods`)},
	// Rules that are kept elsewhere, and may be any of the above. Other tools use these names too.
	{name: oneOf(`plugins`, `plugin-config-name`, `policy`, `policies`),
		prefix: regexp.MustCompile(`ingress|nginx|kong|apisix|pomerium`)},
	// Addresses that are not on the internet.
	{name: oneOf(`use-private-ip`)},
	{name: oneOf(`scheme`, `ingress\.class`), value: closedClass},
	// Pieces of a controller's own configuration.
	{name: oneOf(`.+-snippets?`, `config-backend`, `skipper-(filter|predicate)`), value: regexp.MustCompile(
		`(^|[;{\n]|http-request)\s*deny\b|\b(auth_basic|auth_request|auth_jwt|ssl_verify_client|` +
			`internal\s*;|return\s+4\d\d|http-request\s+(auth|reject)|` +
			`basicAuth|oauth\w+\(|jwtValidation|webhook\(|Source(FromLast)?\(|ClientIP\()`)},
}

var (
	// closedClass matches the usual names of controllers that are not open to everybody.
	closedClass = regexp.MustCompile(`internal|private|tailscale|pomerium`)
	// turnedOff matches the values with which a rule lets everybody in.
	turnedOff = regexp.MustCompile(`(?i)^\s*(|none|off|false|0\.0\.0\.0/0(\s*,\s*::/0)?)\s*$`)
)

func oneOf(patterns ...string) *regexp.Regexp {
	return regexp.MustCompile("^(" + strings.Join(patterns, "|") + ")$")
}

func isAccessRule(key, value string) bool {
	prefix, name, _ := strings.Cut(key, "/")
	for _, rule := range accessRules {
		if rule.prefix != nil && !rule.prefix.MatchString(prefix) {
			continue
		}
		if rule.name.MatchString(name) && (rule.value == nil || rule.value.MatchString(value)) {
			return !turnedOff.MatchString(value)
		}
	}
	return false
}

// CheckAccessRules refuses a tenant's chart that counts on another ingress
// controller to keep visitors out. Traefik would serve its site to everybody.
func CheckAccessRules(m *manifest.Manifest) error {
	hasIngress := slices.ContainsFunc(m.Objects, func(obj manifest.Object) bool { return obj.GetKind() == "Ingress" })
	if m.Namespace == kube.System || !hasIngress {
		return nil
	}
	return checkEach(m.All(), func(obj *unstructured.Unstructured) error {
		rule := accessRuleOf(obj)
		if rule == "" {
			return nil
		}
		return errs.Invalid.
			Errorf("%s would have no effect, as Traefik serves the site, and everybody could open it", rule).
			Hint("turn the chart's Ingress off in its values, and use --expose with --auth required or " +
				"--network private. If the site may be open to all, leave that setting out")
	})
}

// accessRuleOf names the first setting with which an object wants visitors kept out, if there is one.
func accessRuleOf(obj *unstructured.Unstructured) string {
	// Some controllers also read the annotations of the Service behind an Ingress.
	if obj.GetKind() != "Ingress" && obj.GetKind() != "Service" {
		return ""
	}
	annotations, _, _ := unstructured.NestedNullCoercingStringMap(obj.Object, "metadata", "annotations")
	for _, key := range slices.Sorted(maps.Keys(annotations)) {
		if isAccessRule(key, annotations[key]) {
			return fmt.Sprintf("its annotation %q", text.Shorten(key, 100))
		}
	}
	if class := object.StringAt(obj.Object, "spec", "ingressClassName"); closedClass.MatchString(class) {
		return fmt.Sprintf("its class %q", text.Shorten(class, 100))
	}
	return ""
}

package apps

import (
	"cmp"
	"strings"

	"dodo/store/util/errs"
)

// Port is a port's number or name.
type Port string

// MarshalYAML writes a number without quotes.
func (p Port) MarshalYAML() (any, error) { return untyped(string(p)), nil }

// ParseTarget reads [SERVICE:]PORT.
func ParseTarget(s string) (service string, port Port) {
	if service, number, ok := strings.Cut(s, ":"); ok {
		return service, Port(number)
	}
	return "", Port(s)
}

// Published is a port of an app that is open to the world, at a port that dodo chooses.
type Published struct {
	Protocol string `yaml:"protocol"`
	Service  string `yaml:"service,omitempty"`
	Port     Port   `yaml:"port"`
}

// ParsePublished reads tcp:[SERVICE:]PORT, or the same for udp.
func ParsePublished(s string) (p Published, err error) {
	protocol, target, _ := strings.Cut(s, ":")
	p.Protocol = strings.ToLower(protocol)
	p.Service, p.Port = ParseTarget(target)
	return p, p.Check()
}

// Check refuses what is not a port.
func (p Published) Check() error {
	if protocol := p.Transport(); protocol != "TCP" && protocol != "UDP" || p.Port == "" {
		return errs.Invalid.Errorf("%q is not a port to publish", p.Protocol+":"+string(p.Port)).
			Hint("it has a protocol and the app's own port, like tcp:5432 or udp:53")
	}
	return nil
}

// Transport is the protocol as Kubernetes spells it.
func (p Published) Transport() string { return strings.ToUpper(cmp.Or(p.Protocol, "tcp")) }

// Target leaves out the protocol, so TCP and UDP on one port share their public one.
func (p Published) Target() string { return strings.TrimPrefix(p.Service+":"+string(p.Port), ":") }

func (p Published) String() string { return strings.ToLower(p.Transport()) + ":" + p.Target() }

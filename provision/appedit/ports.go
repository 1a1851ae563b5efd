package appedit

import (
	"cmp"
	"slices"
	"strings"

	"dodo/apps"
)

// closedPortsKey is where a private app's file keeps the ports that it had while it was public.
const closedPortsKey = "portsWhenPublic"

func (e *Editor) setPorts(s Settings) error {
	ports := slices.Clone(e.PortsWith(e.Chart))
	if len(s.Publish) == 0 && (!e.isNew || len(ports) == 0) {
		return nil
	}
	for _, typed := range s.Publish {
		if typed == None {
			ports = []apps.Published{}
			continue
		}
		p, err := apps.ParsePublished(typed)
		if err != nil {
			return err
		}
		if !slices.Contains(ports, p) {
			ports = append(ports, p)
		}
	}
	return e.Doc.Set([]string{"ports"}, ports)
}

func (e *Editor) setNetwork(s Settings) error {
	dropsPorts := slices.Contains(s.Publish, None)
	if dropsPorts && e.PortsWhenPublic != nil {
		if closed := *e.PortsWhenPublic; len(closed) > 0 {
			e.draft.Notef("These ports will not come back when %s is made public: %s.", e.Name, spellPorts(closed))
		}
		if err := e.setClosedPorts([]apps.Published{}); err != nil {
			return err
		}
	}
	var err error
	switch s.Network {
	case "", cmp.Or(e.Network, apps.Public):
		return nil
	case apps.Private:
		err = e.closePorts(dropsPorts)
	default:
		err = e.reopenPorts()
	}
	if err != nil {
		return err
	}
	e.Network = s.Network
	return e.Doc.Set([]string{"network"}, s.Network)
}

func (e *Editor) setClosedPorts(ports []apps.Published) error {
	e.PortsWhenPublic = &ports
	return e.Doc.Set([]string{closedPortsKey}, ports)
}

// closePorts is for an app that becomes private, as nobody expects its ports to stay open.
func (e *Editor) closePorts(forGood bool) error {
	if e.isNew && e.Ports == nil {
		return nil
	}
	ports := e.PortsWith(e.Chart)
	if forGood {
		ports = []apps.Published{}
	}
	if len(ports) > 0 {
		e.draft.Notef("While %s is private, these ports are not published: %s. They come back with --network public.",
			e.Name, spellPorts(ports))
	}
	hadPorts := e.Ports != nil || len(e.Chart.Ports) > 0
	e.Ports = nil
	e.Doc.Delete("ports")
	if !hadPorts {
		return nil
	}
	return e.setClosedPorts(ports)
}

// reopenPorts is for an app that becomes public. It keeps those that were published meanwhile.
func (e *Editor) reopenPorts() error {
	if e.PortsWhenPublic == nil {
		return nil
	}
	ports := slices.Clone(*e.PortsWhenPublic)
	if len(ports) > 0 {
		e.draft.Notef("These ports of %s are published again: %s.", e.Name, spellPorts(ports))
	}
	for _, p := range e.PortsWith(e.Chart) {
		if !slices.Contains(ports, p) {
			ports = append(ports, p)
		}
	}
	e.Ports, e.PortsWhenPublic = &ports, nil
	e.Doc.Delete(closedPortsKey)
	return e.Doc.Set([]string{"ports"}, ports)
}

func spellPorts(ports []apps.Published) string {
	var spelled []string
	for _, p := range ports {
		spelled = append(spelled, p.String())
	}
	return strings.Join(spelled, ", ")
}

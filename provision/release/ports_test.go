package release

import (
	"fmt"
	"maps"
	"testing"

	"dodo/apps"
	"dodo/provision/appspec"
	"dodo/store"
	"dodo/store/storetest"
	"dodo/store/util/errs"
	"dodo/store/util/expect"
)

func published(t *testing.T, typed ...string) (ports []apps.Published) {
	t.Helper()
	for _, one := range typed {
		port, err := apps.ParsePublished(one)
		expect.Must(t, err)
		ports = append(ports, port)
	}
	return ports
}

func TestAnAppKeepsItsPortsUntilItFreesThemOrTheClusterHasTakenThem(t *testing.T) {
	ports := PortRange{First: 1, Last: 4}
	expect.Must(t, storetest.Open(t).Update(func(tx *store.Tx) error {
		store.Apps.Put(tx, "a", store.App{})
		store.Apps.Put(tx, "b", store.App{})
		wantPorts := func(app string, taken map[int]bool, want map[string]int, typed ...string) {
			t.Helper()
			got, err := ports.allocate(tx, app, published(t, typed...), taken)
			record, _ := store.Apps.Get(tx, app)
			if err != nil || !maps.Equal(got, want) || !maps.Equal(record.Ports, want) {
				t.Errorf("%s: got %v and %v, recorded %v, want %v", app, got, err, record.Ports, want)
			}
		}
		wantPorts("a", nil, map[string]int{"dns": 1, "ssh": 2}, "tcp:dns", "udp:dns", "tcp:ssh")
		wantPorts("a", nil, map[string]int{"dns": 1, "ssh": 2}, "tcp:ssh", "tcp:dns")
		wantPorts("b", map[int]bool{3: true}, map[string]int{"web": 4}, "tcp:web")
		wantPorts("a", map[int]bool{1: true}, map[string]int{"dns": 3, "ssh": 2}, "tcp:dns", "tcp:ssh")

		_, err := ports.allocate(tx, "b", published(t, "tcp:more"), map[int]bool{1: true})
		expect.Refused(t, err, errs.Limit, "all ports of this server's range are published")
		FreePorts(tx, "a", []string{"dns"})
		wantPorts("b", map[int]bool{1: true}, map[string]int{"web": 4, "more": 2}, "tcp:web", "tcp:more")
		wantPorts("a", nil, map[string]int{"dns": 3})
		return nil
	}))
}

func TestOnlyNewPortsCountAgainstTheLimits(t *testing.T) {
	st := storetest.Open(t)
	wanting := func(typed ...string) []*appspec.App {
		return []*appspec.App{{Name: "web", Published: published(t, typed...)}}
	}
	one := PortRange{First: 1, Last: 1}
	expect.Must(t, one.Check(st, nil, wanting("tcp:dns", "udp:dns")))
	expect.Refused(t, one.Check(st, nil, wanting("tcp:dns", "tcp:ssh")), errs.Limit, "all ports of this server's range")

	held := map[string]int{}
	for i := range maxPorts - 1 {
		held[fmt.Sprint(i)] = 100 + i
	}
	records, many := map[string]store.App{"web": {Ports: held}}, PortRange{First: 1, Last: 1000}
	expect.Must(t, many.Check(st, records, wanting("tcp:1", "tcp:new")))
	expect.Refused(t, many.Check(st, records, wanting("tcp:new", "tcp:newer")),
		errs.Limit, "may publish 50 ports at most")
}

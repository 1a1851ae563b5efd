package ingress

import (
	"fmt"
	"strings"
	"testing"

	"dodo/deploy/kube"
	"dodo/store"
	"dodo/store/util/expect"
)

func TestRequestsAreCountedByApp(t *testing.T) {
	// The first environment's Service would have the second's name, but for the ID.
	a, ab := kube.Namespace{Env: "a", ID: "id1"}, kube.Namespace{Env: "a-dodo-b", ID: "id2"}
	mine, theirs := a.OwnName("b-dodo-web", "site"), ab.OwnName("web", "site")
	const line = `traefik_service_requests_total{code="%d",method="GET",service="%s-%s-%s@kubernetes"} %s` + "\n"
	counts := Requests{}
	expect.Must(t, counts.read(strings.NewReader("# HELP traefik_service_requests_total\n"+
		fmt.Sprintf(line, 200, a.Name(), mine, "80", "1.2e+06")+fmt.Sprintf(line, 404, a.Name(), mine, "a-port", "3")+
		fmt.Sprintf(line, 200, ab.Name(), theirs, "80", "5"))))
	own := []store.Object{{Kind: "Service", Name: mine}, {Kind: "Ingress", Name: mine}}
	expect.Equal(t, "the first", counts.Of(a, own), 1200003)
	expect.Equal(t, "the second", counts.Of(ab, []store.Object{{Kind: "Service", Name: theirs}}), 5)
}

func TestEstablishedPeers(t *testing.T) {
	const table = `  sl  local_address rem_address   st tx_queue rx_queue
   0: 05004D0A:A1B2 09004D0A:0050 01 00000000:00000000
   1: 05004D0A:A1B3 0A004D0A:0050 06 00000000:00000000
   0: 00000000000000000000000001000000:20FB 0000000000000000FFFF00000B004D0A:C000 01 00000000:00000000
   1: 00000000000000000000000001000000:20FB 000000FD000000000000000007000000:0050 01 00000000:00000000
`
	expect.Equal(t, "the peers", fmt.Sprint(establishedPeers(table)), "[10.77.0.9 10.77.0.11 fd00::7]")
}

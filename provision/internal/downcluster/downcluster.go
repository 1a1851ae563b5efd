// Package downcluster gives a test a cluster that is down, to be reached with the real client.
package downcluster

import (
	"fmt"
	"net"
	"testing"

	"dodo/store/util/expect"
)

const kubeconfigForm = `apiVersion: v1
kind: Config
current-context: test
contexts: [{name: test, context: {cluster: test, user: test}}]
clusters: [{name: test, cluster: {server: "https://%s"}}]
users: [{name: test, user: {token: test}}]
`

// Kubeconfig leads to a port of the test's own, which hangs up on every caller.
func Kubeconfig(t *testing.T) []byte {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	expect.Must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			_ = conn.Close()
		}
	}()
	return fmt.Appendf(nil, kubeconfigForm, listener.Addr())
}

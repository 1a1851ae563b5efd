package unsplit

import (
	"fmt"
	"testing"
)

func TestKubeconfigWithoutWholeCredentials(t *testing.T) {
	const advice = "kubectl config view --raw"
	for _, c := range []struct{ cluster, user, cause string }{
		{"", "token: abc", ""},
		{"certificate-authority-data: DATA+OMITTED", "token: abc", advice},
		{"certificate-authority-data: LS0tLS1CRUdJ...", "token: abc", "is not base64"},
		{"", "token: REDACTED", advice},
		{"", "username: ana, password: REDACTED", advice},
		{"", "client-certificate-data: DATA+OMITTED, client-key-data: DATA+OMITTED", advice},
		{"", "client-certificate-data: REDACTED, client-key-data: REDACTED", advice},
	} {
		// Only the current context counts.
		file := fmt.Sprintf(`current-context: c
contexts: [{name: c, context: {cluster: c, user: u}}]
clusters: [{name: c, cluster: {server: "https://127.0.0.1:1", %s}}]
users: [{name: u, user: {%s}}, {name: other, user: {token: REDACTED}}]
`, c.cluster, c.user)
		_, err := ReadKubeconfig("kubeconfig", []byte(file))
		wantRefusal(t, file, err, c.cause)
	}
}

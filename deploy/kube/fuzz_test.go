package kube

import (
	"bytes"
	"testing"

	"k8s.io/client-go/tools/clientcmd"
)

func FuzzReadKubeconfig(f *testing.F) {
	const start = "clusters: [{name: c, cluster: {server: 'https://192.0.2.1'}}]\r\n" +
		"contexts: [{name: x, context: {cluster: c, user: u}}]\r\n"
	for _, user := range []string{
		"token: t", "tokenFile: /t", "exec: {command: a}", "client-key: /k", "client-key-data: AAAA",
		"username: a, password: b",
	} {
		f.Add([]byte(start + "users: [{name: u, user: {" + user + "}}]"))
	}
	f.Fuzz(func(t *testing.T, file []byte) {
		kept, err := ReadKubeconfig("kubeconfig", file)
		if err != nil {
			return
		}
		if again, err := ReadKubeconfig("kubeconfig", kept); err != nil || !bytes.Equal(again, kept) {
			t.Fatalf("%s came back as %s, %v", kept, again, err)
		}
		c, err := clientcmd.RESTConfigFromKubeConfig(kept)
		if err != nil {
			t.Fatalf("it cannot be used: %s, %v", kept, err)
		}
		if c.ExecProvider != nil || c.AuthProvider != nil || c.BearerTokenFile+c.CAFile+c.CertFile+c.KeyFile != "" {
			t.Fatalf("it does not stand alone: %s", kept)
		}
	})
}

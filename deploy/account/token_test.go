package account

import (
	"bytes"
	"testing"

	"k8s.io/client-go/tools/clientcmd"
)

func TestANewTokenReplacesAllCredentials(t *testing.T) {
	kubeconfig, err := withToken([]byte(`current-context: c
contexts: [{name: c, context: {cluster: c, user: admin}}]
clusters: [{name: c, cluster: {server: "https://cluster.test"}}]
users: [{name: admin, user: {username: ana, password: hunter2}}]`), "new")
	if err != nil {
		t.Fatal(err)
	}
	config, err := clientcmd.RESTConfigFromKubeConfig(kubeconfig)
	if err != nil || config.BearerToken != "new" || bytes.Contains(kubeconfig, []byte("hunter2")) {
		t.Errorf("got %s, %v", kubeconfig, err)
	}
}

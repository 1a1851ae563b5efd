package unsplit

import (
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"dodo/store/util/text"
	"dodo/store/util/yamldoc"
)

const (
	flattenHint = "make one that stands alone with: kubectl config view --minify --flatten"
	tokenHint   = "make one with a token: kubectl -n kube-system create serviceaccount dodo && " +
		"kubectl create clusterrolebinding dodo --clusterrole cluster-admin --serviceaccount kube-system:dodo && " +
		`kubectl config set-credentials dodo --token "$(kubectl -n kube-system create token dodo --duration 8760h)" && ` +
		"kubectl config set-context --current --user dodo && kubectl config view --minify --flatten"
)

// ReadKubeconfig returns the current context of a kubeconfig, alone. It refuses
// one that would make dodo run a program or read another file.
func ReadKubeconfig(name string, data []byte) ([]byte, error) {
	if _, err := yamldoc.Parse(name, data); err != nil {
		return nil, err
	}
	source, _ := text.Decode(data) // Parse has decoded it once
	config, err := clientcmd.Load([]byte(source))
	if err != nil && strings.Contains(err.Error(), "illegal base64") {
		return nil, fmt.Errorf("%s has a certificate or key that is not base64, as when a line was cut or changed; %s",
			name, flattenHint)
	}
	if err != nil {
		// The library's error can quote credentials.
		return nil, fmt.Errorf("%s is not a kubeconfig, which has `apiVersion: v1` and `kind: Config`; %s", name, flattenHint)
	}
	if err := keepCurrentContext(config); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return clientcmd.Write(*config)
}

func keepCurrentContext(config *clientcmdapi.Config) error {
	if config.CurrentContext == "" && len(config.Contexts) == 1 {
		for name := range config.Contexts {
			config.CurrentContext = name
		}
	}
	if err := clientcmdapi.MinifyConfig(config); err != nil {
		return errors.New("it has no usable current context; choose one with `kubectl config use-context`, then " + flattenHint)
	}
	if isRedacted(config) {
		return errors.New("it has DATA+OMITTED or REDACTED in the place of its credentials, as `kubectl config view` " +
			"hides them; run `kubectl config view --raw --minify --flatten` for the whole file")
	}
	for _, user := range config.AuthInfos {
		switch {
		case user.Exec != nil:
			return errors.New("it signs in by running a program (exec), which dodo never does; " + tokenHint)
		case user.AuthProvider != nil:
			return errors.New("it signs in through an auth provider, which dodo does not use; " + tokenHint)
		case user.TokenFile != "":
			return errors.New("it reads its token from a file path; " + tokenHint)
		case user.ClientCertificate != "" || user.ClientKey != "":
			return errors.New("it names its client certificate by file path; " + flattenHint)
		}
	}
	for _, cluster := range config.Clusters {
		if cluster.CertificateAuthority != "" {
			return errors.New("it names its certificate authority by file path; " + flattenHint)
		}
	}
	restConfig, err := clientcmd.NewDefaultClientConfig(*config, nil).ClientConfig()
	if err == nil {
		_, err = rest.TransportFor(restConfig)
	}
	return err
}

// isRedacted looks for kubectl's placeholders. Both happen to be valid base64.
func isRedacted(config *clientcmdapi.Config) bool {
	var values []string
	encode := base64.StdEncoding.EncodeToString
	for _, cluster := range config.Clusters {
		values = append(values, encode(cluster.CertificateAuthorityData))
	}
	for _, user := range config.AuthInfos {
		values = append(values, encode(user.ClientCertificateData), encode(user.ClientKeyData), user.Token, user.Password)
	}
	return slices.Contains(values, "DATA+OMITTED") || slices.Contains(values, "REDACTED")
}

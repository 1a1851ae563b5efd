package kube

import (
	"encoding/base64"
	"slices"
	"strings"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"dodo/store/util/errs"
	"dodo/store/util/text"
	"dodo/store/util/yamldoc"
)

const (
	flattenHint = "make one that stands alone with: kubectl config view --minify --flatten"
	tokenHint   = "make one with a token: kubectl -n kube-system create serviceaccount dodo && " +
		"kubectl create clusterrolebinding dodo --clusterrole cluster-admin --serviceaccount kube-system:dodo && " +
		"kubectl config set-credentials dodo " +
		`--token "$(kubectl -n kube-system create token dodo --duration 8760h)" && ` +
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
		return nil, errs.Invalid.
			Errorf("%s has a certificate or key that is not base64, as when a line was cut or changed", name).
			Hint(flattenHint)
	}
	if err != nil {
		// The library's error can quote credentials.
		return nil, errs.Invalid.Errorf("%s is not a kubeconfig, which has `apiVersion: v1` and `kind: Config`", name).
			Hint(flattenHint)
	}
	if err := keepCurrentContext(config); err != nil {
		return nil, errs.Invalid.Errorf("%s: %w", name, err)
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
		return errs.Invalid.Errorf("it has no usable current context").
			Hint("choose one with `kubectl config use-context`, then " + flattenHint)
	}
	if isRedacted(config) {
		return errs.Invalid.Errorf("it has DATA+OMITTED or REDACTED in the place of its credentials, " +
			"as `kubectl config view` hides them").
			Hint("run `kubectl config view --raw --minify --flatten` for the whole file")
	}
	if err := checkStandsAlone(config); err != nil {
		return err
	}
	restConfig, err := clientcmd.NewDefaultClientConfig(*config, nil).ClientConfig()
	if err != nil {
		return err
	}
	_, err = rest.TransportFor(restConfig)
	return err
}

func checkStandsAlone(config *clientcmdapi.Config) error {
	for _, user := range config.AuthInfos {
		switch {
		case user.Exec != nil:
			return errs.Invalid.Errorf("it signs in by running a program (exec), which dodo never does").Hint(tokenHint)
		case user.AuthProvider != nil:
			return errs.Invalid.Errorf("it signs in through an auth provider, which dodo does not use").Hint(tokenHint)
		case user.TokenFile != "":
			return errs.Invalid.Errorf("it reads its token from a file path").Hint(tokenHint)
		case user.ClientCertificate != "" || user.ClientKey != "":
			return errs.Invalid.Errorf("it names its client certificate by file path").Hint(flattenHint)
		}
	}
	for _, cluster := range config.Clusters {
		if cluster.CertificateAuthority != "" {
			return errs.Invalid.Errorf("it names its certificate authority by file path").Hint(flattenHint)
		}
	}
	return nil
}

// isRedacted looks for kubectl's placeholders. Both happen to be valid base64.
func isRedacted(config *clientcmdapi.Config) bool {
	var values []string
	encode := base64.StdEncoding.EncodeToString
	for _, cluster := range config.Clusters {
		values = append(values, encode(cluster.CertificateAuthorityData))
	}
	for _, user := range config.AuthInfos {
		values = append(values, encode(user.ClientCertificateData), encode(user.ClientKeyData))
		values = append(values, user.Token, user.Password)
	}
	return slices.Contains(values, "DATA+OMITTED") || slices.Contains(values, "REDACTED")
}

package setup

import (
	"cmp"
	"fmt"
	"net"
	"strconv"
	"strings"

	"dodo/sshapp"
)

// shownSettings are those that setup chooses. Others are the operator's, and may hold a password.
var shownSettings = []string{
	"BASE_DOMAIN", "PUBLIC_IP", "ACME_EMAIL", "ACME_DIRECTORY", "DATA",
	"SSH_LISTEN", "DNS_LISTEN", "HTTP_LISTEN", "ADVERTISE_URL", "VPN_LISTEN",
}

const nextSteps = `
1. Open these ports in the firewall:

    Websites         80/tcp, 443/tcp
    SSH and git      %s/tcp
    WireGuard        %s/udp
    Published ports  %s, if apps publish any

   Keep these closed to the internet. Leave them open to the cluster's other nodes, and to its
   pods and services, which k3s puts in 10.42.0.0/16 and 10.43.0.0/16:

    dodo's HTTP      %s/tcp
    Kubernetes       6443/tcp, 10250/tcp
    Flannel          8472/udp, through which anybody could send packets to your pods

2. %s

3. Paste this into ~/.ssh/config on your laptop. The host key is %s

%s
4. Check it all with: ssh dodo doctor
`

// report says what setup has done, or would do, and what is left for the operator.
type report struct {
	machine  machine
	cluster  cluster
	plan     plan
	identity identity
	// isPointed means that the domain's records lead here already.
	isPointed         bool
	dryRun, noCluster bool
}

func (r report) String() string {
	var b strings.Builder
	s := r.plan.settings
	switch {
	case r.noCluster:
		b.WriteString("This machine gets no cluster. Have one join with: ssh dodo cluster invite NAME\n")
	case r.cluster.server == "":
		fmt.Fprintf(&b, "There is no cluster yet. Without --dry-run, setup installs k3s %s.\n", K3sVersion)
	default:
		fmt.Fprintf(&b, "The cluster at %s runs Kubernetes %s.\n", r.cluster.server, r.cluster.version)
	}
	for _, warning := range r.cluster.warnings {
		fmt.Fprintf(&b, "Warning: %s.\n", warning)
	}
	verb := "has"
	if r.dryRun {
		verb = "would have"
	}
	fmt.Fprintf(&b, "\n%s %s:\n\n", r.machine.path(SettingsPath), verb)
	for _, name := range shownSettings {
		if s.has(name) {
			fmt.Fprintf(&b, "    DODO_%s=%s\n", name, s.get(name))
		}
	}
	fmt.Fprintf(&b, "\n%s\n", r.outcome())
	if s.get("BACKUP_DIR") == "" {
		fmt.Fprintf(&b, "For backups, add a target: ssh dodo backup target add NAME LOCATION, such as %s\n", backupPath)
	}
	fmt.Fprintf(&b, nextSteps,
		r.port("SSH_LISTEN"), r.port("VPN_LISTEN"), cmp.Or(s.get("PORT_RANGE"), "30000-32767"), r.port("HTTP_LISTEN"),
		r.domainStep(), r.identity.hostKeyFingerprint, r.sshConfig().SSHConfig())
	return b.String()
}

func (r report) outcome() string {
	switch {
	case r.dryRun:
		data := r.machine.dataFolder(r.plan.settings)
		return "Nothing was changed. Without --dry-run, setup also prepares " + data + " and starts the service."
	case r.machine.filesOnly():
		return "The data folder is ready. With --root, no service is started."
	case r.noCluster:
		return "The service is running."
	}
	return "The service is running, and bootstraps the cluster."
}

func (r report) port(setting string) string {
	_, port, _ := net.SplitHostPort(r.plan.settings.get(setting)) // the service refuses a bad one
	return port
}

// sshConfig names the address, as the domain does not resolve yet.
func (r report) sshConfig() sshapp.Config {
	given := r.plan.settings.get("SSH_ADDRESS")
	host, port, err := net.SplitHostPort(given)
	if err != nil {
		host, port = cmp.Or(given, r.plan.publicIP.String()), r.port("SSH_LISTEN")
	}
	number, _ := strconv.Atoi(port) // the service refuses a bad one
	return sshapp.Config{Host: host, Port: number}
}

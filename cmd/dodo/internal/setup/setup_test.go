package setup

import (
	"io"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/charmbracelet/keygen"

	"dodo/store"
	"dodo/store/util/errs"
	"dodo/store/util/expect"
)

// testOptions are sound, except that their kubeconfig is missing.
func testOptions(t *testing.T) Options {
	dir := t.TempDir()
	_, err := keygen.New(filepath.Join(dir, "admin"), keygen.WithKeyType(keygen.Ed25519), keygen.WithWrite())
	expect.Must(t, err)
	return Options{
		Domain:         "Example.org",
		Email:          "you@example.org",
		AdminKeyFile:   filepath.Join(dir, "admin.pub"),
		KubeconfigFile: filepath.Join(dir, "kubeconfig"),
		PublicIPs:      []netip.Addr{netip.MustParseAddr("192.0.2.1")},
		Root:           filepath.Join(dir, "root"),
	}
}

// testMachine has loopback as its public address, and settings that leave no listener to choose and probe.
func testMachine(t *testing.T, moreSettings ...string) (machine, inputs) {
	options := testOptions(t)
	in, err := readInputs(options)
	expect.Must(t, err)
	in.publicIP = netip.MustParseAddr("127.0.0.1")
	m := machine{root: options.Root}
	s := settings{append([]string{
		"DODO_SSH_LISTEN=127.0.0.1:2200",
		"DODO_DNS_LISTEN=127.0.0.1:5300",
		"DODO_HTTP_LISTEN=127.0.0.1:8000",
		"DODO_VPN_LISTEN=127.0.0.1:5100",
	}, moreSettings...)}
	expect.Must(t, s.write(m.path(SettingsPath)))
	return m, in
}

func planAndApply(t *testing.T, m machine, in inputs) (identity, error) {
	p, err := makePlan(m, in)
	expect.Must(t, err)
	return apply(t.Context(), m, p, []byte("a kubeconfig, which is only stored"))
}

func TestBadOptionsWriteNothing(t *testing.T) {
	for _, c := range []struct {
		spoil func(*Options)
		code  errs.Code
		words string
	}{
		{func(o *Options) { o.Domain = "localhost" }, errs.Invalid, `--domain: "localhost" is not a domain`},
		{func(o *Options) { o.Email = "nobody" }, errs.Invalid, `--email: "nobody" is not an email address`},
		{func(o *Options) { o.PublicIPs = slices.Repeat(o.PublicIPs, 2) }, errs.Invalid, "give the one address"},
		{func(o *Options) { o.MayInstallK3s, o.K3sInstaller = true, "http://localhost" }, errs.Invalid, "an https URL"},
		{func(o *Options) { o.MayInstallK3s, o.K3sInstaller = true, "https://localhost" }, errs.NotFound, "k3s first"},
		{func(o *Options) { o.PublicIPs[0] = netip.IPv6Loopback() }, errs.Invalid, "--public-ip: give the one address"},
		{func(o *Options) { o.AdminKeyFile += ".missing" }, errs.Invalid, "--admin-key: open"},
		{func(o *Options) { o.AdminKeyFile = strings.TrimSuffix(o.AdminKeyFile, ".pub") }, errs.Invalid, "private"},
		{func(*Options) {}, errs.NotFound, "; install k3s first"},
	} {
		options := testOptions(t)
		c.spoil(&options)
		expect.Refused(t, Run(t.Context(), options, NewConsole(nil, io.Discard), io.Discard), c.code, c.words)
		if _, err := os.Stat(options.Root); !os.IsNotExist(err) {
			t.Errorf("%s: the root was made (%v)", c.words, err)
		}
	}
}

func TestApplyingAgainKeepsTheKeys(t *testing.T) {
	m, in := testMachine(t, "DODO_MASTER_KEY=/etc/dodo/master.key")
	first, err := planAndApply(t, m, in)
	expect.Must(t, err)
	second, err := planAndApply(t, m, in)
	expect.Must(t, err)
	hasKey := strings.HasPrefix(first.hostKeyFingerprint, "SHA256:")
	if !hasKey || first.hostKeyFingerprint != second.hostKeyFingerprint {
		t.Errorf("the host key was %q, then %q", first.hostKeyFingerprint, second.hostKeyFingerprint)
	}
	hasDS := strings.Contains(strings.Join(first.registrarRecords, "\n"), "example.org. DS ")
	if !hasDS || !slices.Equal(first.registrarRecords, second.registrarRecords) {
		t.Errorf("the records were %q, then %q", first.registrarRecords, second.registrarRecords)
	}
	for _, path := range []string{SettingsPath, DataPath, backupPath, "/etc/dodo/master.key"} {
		info, err := os.Stat(m.path(path))
		expect.Must(t, err)
		if info.Mode().Perm()&0o077 != 0 {
			t.Errorf("others can open %s, which has the mode %s", path, info.Mode())
		}
	}
}

func TestARunningServerKeepsItsSettings(t *testing.T) {
	m, in := testMachine(t)
	_, err := planAndApply(t, m, in)
	expect.Must(t, err)
	st, err := store.Open(m.path(DataPath), "")
	expect.Must(t, err)
	defer func() { expect.Must(t, st.Close()) }()

	in.domain = "other.example"
	_, err = planAndApply(t, m, in)
	expect.Refused(t, err, errs.Conflict, "a dodo is running on "+m.path(DataPath))
	s, err := readSettings(m.path(SettingsPath))
	expect.Must(t, err)
	if got := s.get("BASE_DOMAIN"); got != "example.org" {
		t.Errorf("the domain became %s", got)
	}
}

func TestABadSecondaryNamesTheSettings(t *testing.T) {
	m, in := testMachine(t, "DODO_DNS_SECONDARY=192.0.2.53,ns.example")
	_, err := makePlan(m, in)
	expect.Refused(t, err, errs.Invalid, m.path(SettingsPath)+`: --dns-secondary: "ns.example" is not an address`)
}

func TestTheReportOfADryRun(t *testing.T) {
	m, in := testMachine(t, "DODO_CHART_MIRROR=https://ana:hunter2@charts.example", "DODO_DNS_SECONDARY=192.0.2.53")
	p, err := makePlan(m, in)
	expect.Must(t, err)
	text := report{machine: m, plan: p, identity: previewIdentity(p), dryRun: true}.String()
	for _, want := range []string{
		"dodo.env would have:\n\n    DODO_BASE_DOMAIN=example.org\n",
		"Nothing was changed",
		"SSH and git      2200/tcp",
		"WireGuard        5100/udp",
		"dodo's HTTP      8000/tcp",
		"6443/tcp, 10250/tcp",
		"Flannel          8472/udp",
		"setup installs k3s " + K3sVersion,
		"A 192.0.2.53\n",
		"example.org. DS (shown without --dry-run)",
		"HostName 127.0.0.1\n  Port 2200\n",
	} {
		if !strings.Contains(text, want) {
			t.Errorf("no %q in:\n%s", want, text)
		}
	}
	if strings.Contains(text, "hunter2") {
		t.Errorf("it shows the operator's password:\n%s", text)
	}
	if store.Exists(m.path(DataPath)) {
		t.Error("planning made a store")
	}
}

func TestAServerKeepsItsAdminAndEmailWhenThoseFlagsAreLeftOut(t *testing.T) {
	m, in := testMachine(t)
	bare := in
	bare.adminKeys, bare.email = nil, ""
	_, err := planAndApply(t, m, bare)
	expect.Refused(t, err, errs.Usage, "no admin can sign in", "--admin-key")
	_, err = planAndApply(t, m, in)
	expect.Must(t, err)
	_, err = planAndApply(t, m, bare)
	expect.Must(t, err)
	s, err := readSettings(m.path(SettingsPath))
	expect.Must(t, err)
	expect.Equal(t, "the email address", s.get("ACME_EMAIL"), "you@example.org")
}

package files

import (
	"strings"
	"testing"

	"dodo/deploy/volume"
	"dodo/store/util/errs"
	"dodo/store/util/expect"
)

func TestRsyncGetsNoOptionThatLeadsElsewhere(t *testing.T) {
	parse := func(options string) error {
		_, err := parseRsync(strings.Fields("--server " + options + " . home/site/data"))
		return err
	}
	for _, options := range []string{
		"-vlogDtprze.iLsfxCIvu", "--sender -r --list-only", "-re.s --delete --partial-dir .part",
		"-B700 --files-from -",
	} {
		expect.Must(t, parse(options))
	}
	for _, options := range []string{
		"-rLe.iLs", "-rk", "-rK", "-sr", "--copy-unsafe-links", "--log-file=/x", "--link-dest /x", "--temp-dir ../x",
		"--backup-dir /x", "--files-from /x", "--daemon", "--write-devices", "home/other",
	} {
		expect.Refused(t, parse(options), errs.Denied, "could lead out of the volume")
	}
}

func TestSCPOnlyServes(t *testing.T) {
	p, err := parseSCP([]string{"-r", "-f", "--", "-S"})
	expect.Must(t, err)
	expect.Equal(t, "its paths", p.Paths, []string{"-S"})
	expect.Equal(t, "it follows links", p.FollowsLinks, true)
	_, err = parseSCP([]string{"a", "elsewhere:b"})
	expect.Refused(t, err, errs.Usage, "this is for scp's own use")
}

func TestAVolumeIsNamedWithoutItsApp(t *testing.T) {
	for claim, want := range map[string]string{"db": "data", "db--logs": "logs", "db-logs": "logs",
		"data-db-0": "data-db-0"} {
		expect.Equal(t, claim, shortName(volume.Claim{App: "db", Name: claim}), want)
	}
}

package apps

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"testing"

	"dodo/store/util/errs"
	"dodo/store/util/expect"
	"dodo/store/util/yamldoc"
)

func TestWhichChartsAreRefused(t *testing.T) {
	const meta = "name: c"
	whole := expect.Archive(t, "c/Chart.yaml", meta)
	for _, c := range []struct {
		archive []byte
		code    errs.Code
		reason  string
	}{
		{[]byte(meta), errs.Invalid, "not a whole archive"},
		{whole[:len(whole)-4], errs.Invalid, "not a whole archive"},
		{make([]byte, MaxChartSize+1), errs.Limit, "larger than the limit of 10 MiB"},
		{expect.Archive(t, "c/big", strings.Repeat("x", maxFileSize+1)), errs.Limit, "larger than the limit of 5 MiB"},
		{expect.Archive(t, "c/../x", ""), errs.Invalid, "points outside the chart"},
		{expect.Archive(t, "c/Chart.yaml", "version: 1"), errs.Invalid, "has no name"},
		{
			expect.Archive(t, "c/Chart.yaml", meta, "c/dodo.yaml", "website: []"),
			errs.Invalid, `did you mean "websites"`,
		},
	} {
		_, err := OpenChart(c.archive)
		expect.Refused(t, err, c.code, c.reason)
	}

	_, err := OpenChart(expect.Archive(t, "c/Chart.yaml", "name: a\nname: b"))
	expect.Refused(t, err, errs.Invalid, `the chart's Chart.yaml:2: duplicate key "name", first on line 1; keep one`)
	if errors.As(err, new(*yamldoc.Error)) {
		t.Error("the error would lose its place, as one in an app's file does")
	}
	_, err = Unpack(expect.Archive(t, "c/.git/config", ""))
	expect.Refused(t, err, errs.Invalid, "cannot go into a repository")
	_, err = unpackWithin(whole, new(int64(600)), func(string) bool { return true })
	expect.Refused(t, err, errs.Limit, "unpacks to more than the limit")
}

func TestValuesMayFollowAnArchive(t *testing.T) {
	chart := chartOf(t)
	archive, rest, err := SplitArchive(slices.Concat(chart.Archive, []byte("a: 1\n")))
	if err != nil || !bytes.Equal(archive, chartOf(t).Archive) || string(rest) != "a: 1\n" {
		t.Errorf("got %d bytes and %q, %v", len(archive), rest, err)
	}
}

func TestInputsReachTheUpstreamChartUnlessItsValuesAreSet(t *testing.T) {
	chart, err := chartOf(t,
		"dodo.yaml", "upstream: {chart: up, version: 2.0.0, inputs: {copies: [a.count, b], size: [size]}}",
		"values.yaml", "size: 1Gi",
		"values.schema.json", `{"properties": {"copies": {}, "size": {}}}`,
	).WithUpstream([]byte("theirs"))
	expect.Must(t, err)
	files, err := Unpack(chart.Archive)
	expect.Must(t, err)
	if string(files["charts/up.tgz"]) != "theirs" || !strings.Contains(string(files["Chart.yaml"]), "name: up") {
		t.Errorf("got %q", files)
	}
	values := fileOf(t, "values: {copies: 3, up: {b: 5}}").Values
	chart.PassInputs(values)
	if got := spell(values["up"]); got != `{"a":{"count":3},"b":5,"size":"1Gi"}` {
		t.Errorf("got %s", got)
	}
}

func TestAGeneratedSSHKeyGivesItsPublicHalf(t *testing.T) {
	definition := Definition{Generate: map[string]string{"hostKey": sshKey}}
	key, err := GenerateSecret(sshKey)
	expect.Must(t, err)
	derived, err := definition.Derived("hostKey", string(key))
	if err != nil || !strings.HasPrefix(derived["hostKeyPublic"], "ssh-ed25519 ") {
		t.Errorf("got %v, %v", derived, err)
	}
	_, err = definition.Derived("hostKey", "no key")
	expect.Refused(t, err, errs.Invalid, "hostKey must be an SSH private key")
	_, err = GenerateSecret("token")
	expect.Refused(t, err, errs.Invalid, `not "token"`)
}

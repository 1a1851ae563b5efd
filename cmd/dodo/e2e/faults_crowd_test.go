package e2e

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"
)

func (r *rig) scrape() map[string]float64 {
	resp, err := http.Get("http://" + r.address(metricsSlot) + "/metrics")
	r.check(err)
	defer func() { _ = resp.Body.Close() }()
	text, err := io.ReadAll(resp.Body)
	r.check(err)
	values := map[string]float64{}
	for line := range strings.Lines(string(text)) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), " ")
		values[name], _ = strconv.ParseFloat(value, 64) // comments count as 0
	}
	return values
}

type usage struct{ goroutines, descriptors, heapMiB int }

// usage scrapes until that has caused a collection, so that the heap holds only what is live.
func (r *rig) usage() usage {
	const collections = "go_gc_duration_seconds_count"
	now := r.scrape()
	for before := now[collections]; now[collections] < before+2; {
		now = r.scrape()
	}
	return usageIn(now, now["go_memstats_next_gc_bytes"]/2)
}

func usageIn(metrics map[string]float64, heapBytes float64) usage {
	return usage{int(metrics["go_goroutines"]), int(metrics["process_open_fds"]), int(heapBytes) >> 20}
}

// exceeds allows for what differs from one moment to the next.
func (u usage) exceeds(before usage) bool {
	return u.goroutines > before.goroutines+10 || u.descriptors > before.descriptors+10 || u.heapMiB > before.heapMiB+8
}

// crowdUsers is how many users the clients sign in as.
const crowdUsers = 8

// crowd is many clients at once, some of which never read.
type crowd struct {
	*rig
	reader *tenant
	// fetch is git's request for a commit of the reader's.
	fetch string
}

func testManyClients(t *testing.T) {
	r := newRig(t)
	if soak {
		r.useRaceDetector()
	}
	r.environ = []string{"GOGC=100"} // usage takes the heap to be half of its next limit
	r.populate(3)
	c := newCrowd(r)

	// A small wave first fills the pools and caches that stay.
	r.keepEnvs = true
	c.wave(20)
	r.until(func() error {
		if n := r.scrape()["dodo_ssh_connections"]; n > 0 {
			return fmt.Errorf("%v connections are open", n)
		}
		return nil
	})
	before := r.usage()
	peak := c.wave(200)
	var after usage
	r.until(func() error {
		after = r.usage()
		if after.exceeds(before) {
			return fmt.Errorf("dodo uses %+v, and used %+v before the crowd", after, before)
		}
		return nil
	})
	r.verify()
	t.Logf("before %+v, with the crowd %+v, after %+v", before, peak, after)
}

func (r *rig) useRaceDetector() {
	r.program = []string{r.path("dodo-race")}
	build := exec.Command("go", "build", "-race", "-o", r.program[0], "dodo/cmd/dodo")
	build.Env = append(os.Environ(), "CGO_ENABLED=1")
	out, err := build.CombinedOutput()
	if err != nil {
		r.Fatalf("%v: %s", err, out)
	}
}

func newCrowd(r *rig) crowd {
	for i := range crowdUsers {
		r.check(r.shell(`
			ssh-keygen -q -t ed25519 -N '' -f keys/u%[1]d
			ssh dodo user create u%[1]d --admin
			ssh dodo key add --user u%[1]d <keys/u%[1]d.pub`, i))
	}
	reader := r.bystander()
	// This is more than ssh and the pipes between can hold, so dodo is left with the rest.
	r.check(r.shell(`
		cd %[1]s
		head -c 4000000 /dev/urandom >large
		push . Large dodo:%[1]s HEAD:refs/heads/large`, reader.name))
	head := r.must("git", "-C", reader.name, "rev-parse", "HEAD")
	return crowd{rig: r, reader: reader, fetch: fmt.Sprintf("0032want %s00000009done\n", head)}
}

// wave keeps clients connected while the tenants make changes, and returns what dodo then uses.
func (c crowd) wave(clients int) usage {
	ctx, hangUp := context.WithCancel(c.Context())
	defer hangUp()
	for i := range clients {
		user, env := fmt.Sprint("u", i%crowdUsers), c.tenants[i%len(c.tenants)].name
		switch i % 10 {
		case 0:
			c.startClient(ctx, false, c.fetch, user, "git-upload-pack", c.reader.name)
		case 1:
			c.startClient(ctx, true, "half a secret", user, "secret set", c.reader.name, "never")
		case 2:
			c.startClient(ctx, true, "", "-N", user)
		case 3:
			c.startClient(ctx, true, "", "-tt", user, "env status --follow", env)
		default:
			c.startClient(ctx, i%2 == 0, "", user, "env status --follow --json", env)
		}
		// dodo takes only so many handshakes from one address at a time.
		if i%20 == 19 {
			c.until(func() error { return c.connected(i + 1) })
			c.must("ssh", "dodo", "whoami")
		}
	}
	c.changeDuring(func(func()) {
		time.Sleep(pick(time.Second, 50*time.Millisecond*time.Duration(clients)))
		c.reader.checkReads()
	})
	c.verify()
	c.check(c.connected(clients))
	now := c.scrape()
	return usageIn(now, now["go_memstats_heap_alloc_bytes"])
}

func (r *rig) connected(clients int) error {
	if n := int(r.scrape()["dodo_ssh_connections"]); n < clients {
		return fmt.Errorf("%d of %d clients are connected", n, clients)
	}
	return nil
}

// startClient runs ssh until ctx kills it. Its input never ends.
func (r *rig) startClient(ctx context.Context, reads bool, input string, args ...string) {
	cmd := r.command(ctx, append([]string{"ssh"}, args...)...)
	stdin, err := cmd.StdinPipe()
	r.check(err)
	stdout, err := cmd.StdoutPipe()
	r.check(err)
	r.check(cmd.Start())
	r.Cleanup(func() { _ = cmd.Wait() })
	_, err = io.WriteString(stdin, input)
	r.check(err)
	if reads {
		go func() { _, _ = io.Copy(io.Discard, stdout) }()
	}
}

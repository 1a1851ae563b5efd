package e2e

import (
	"context"
	"errors"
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
	text, err := io.ReadAll(resp.Body)
	r.check(errors.Join(err, resp.Body.Close()))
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
	return usage{int(now["go_goroutines"]), int(now["process_open_fds"]), int(now["go_memstats_next_gc_bytes"]) / 2 >> 20}
}

func bringACrowd(t *testing.T) {
	r := newRig(t)
	if soak {
		r.program = []string{r.path("dodo-race")}
		build := exec.Command("go", "build", "-race", "-o", r.program[0], "dodo/cmd/dodo")
		build.Env = append(os.Environ(), "CGO_ENABLED=1")
		if out, err := build.CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, out)
		}
	}
	r.environ = []string{"GOGC=100"} // usage takes the heap to be half of its next limit
	r.populate(3)
	const users = 8
	for i := range users {
		r.check(r.shell("ssh-keygen -q -t ed25519 -N '' -f keys/u%d; ssh dodo user create u%[1]d --admin; ssh dodo key add --user u%[1]d <keys/u%[1]d.pub", i))
	}
	// This is more than ssh and the pipes between can hold, so dodo is left with the rest.
	reader := r.bystander()
	r.check(r.shell("cd %s; head -c 4000000 /dev/urandom >large; push . Large dodo:%[1]s HEAD:refs/heads/large", reader.name))
	fetch := fmt.Sprintf("0032want %s00000009done\n", r.must("git", "-C", reader.name, "rev-parse", "HEAD"))

	wave := func(clients int) (peak usage) {
		ctx, hangUp := context.WithCancel(t.Context())
		defer hangUp()
		for i := range clients {
			switch user, env := fmt.Sprint("u", i%users), r.tenants[i%len(r.tenants)].name; i % 10 {
			case 0:
				r.linger(ctx, false, fetch, user, "git-upload-pack", reader.name)
			case 1:
				r.linger(ctx, true, "half a secret", user, "secret set", reader.name, "never")
			case 2:
				r.linger(ctx, true, "", "-N", user)
			case 3:
				r.linger(ctx, true, "", "-tt", user, "env status --follow", env)
			default:
				r.linger(ctx, i%2 == 0, "", user, "env status --follow --json", env)
			}
			// dodo takes only so many handshakes from one address at a time.
			if i%20 == 19 {
				r.until(func() error { return r.connected(i + 1) })
				r.must("ssh", "dodo", "whoami")
			}
		}
		r.during(func(func()) {
			time.Sleep(pick(time.Second, 50*time.Millisecond*time.Duration(clients)))
			reader.readsGoOn()
		})
		r.verify()
		r.check(r.connected(clients))
		now := r.scrape()
		return usage{int(now["go_goroutines"]), int(now["process_open_fds"]), int(now["go_memstats_heap_alloc_bytes"]) >> 20}
	}

	// A small wave first fills the pools and caches that stay.
	r.keepEnvs = true
	wave(20)
	r.until(func() error {
		if n := r.scrape()["dodo_ssh_connections"]; n > 0 {
			return fmt.Errorf("%v connections are open", n)
		}
		return nil
	})
	before := r.usage()
	peak, after := wave(200), usage{}
	r.until(func() error {
		if after = r.usage(); after.goroutines > before.goroutines+10 || after.descriptors > before.descriptors+10 || after.heapMiB > before.heapMiB+8 {
			return fmt.Errorf("dodo uses %+v, and used %+v before the crowd", after, before)
		}
		return nil
	})
	r.verify()
	t.Logf("before %+v, with the crowd %+v, after %+v", before, peak, after)
}

func (r *rig) connected(clients int) error {
	if n := int(r.scrape()["dodo_ssh_connections"]); n < clients {
		return fmt.Errorf("%d of %d clients are connected", n, clients)
	}
	return nil
}

// linger runs ssh until ctx kills it. Its input never ends.
func (r *rig) linger(ctx context.Context, reads bool, input string, args ...string) {
	cmd := r.command(ctx, append([]string{"ssh"}, args...)...)
	stdin, err1 := cmd.StdinPipe()
	stdout, err2 := cmd.StdoutPipe()
	r.check(errors.Join(err1, err2, cmd.Start()))
	r.Cleanup(func() { _ = cmd.Wait() })
	_, err := io.WriteString(stdin, input)
	if r.check(err); reads {
		go func() { _, _ = io.Copy(io.Discard, stdout) }()
	}
}

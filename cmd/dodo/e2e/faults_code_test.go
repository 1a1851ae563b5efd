package e2e

import (
	"fmt"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
)

// deployKinds are the kinds of step that only testStopsInDeploys reaches.
var deployKinds = regexp.MustCompile(`^(build\.|link\.|cron\.|app\.(release-command|service-images))`)

const countingDockerfile = `FROM busybox:1.35
COPY version /www/index.html
CMD trap exit TERM; httpd -f -p $PORT -h /www & wait
`

// testStopsInDeploys is testStopsAtBoundaries for the jobs that need a builder.
func testStopsInDeploys(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.check(manageCluster(os.Getenv("CLUSTER_DIR"), "load", "valkey"))
	r.flags = append(r.flags,
		"--http-listen", fmt.Sprint("0.0.0.0:", r.port+httpSlot), "--image-port", fmt.Sprint(r.port+imageSlot))
	b, env := boundaryTest{rig: r}, r.prefix+"code"
	inEnv := func(script string) string { return strings.ReplaceAll(script, "ENV", env) }
	finish := func(script, outcome string) {
		t.Helper()
		r.restartUntil(r.shell("%s", inEnv(script)), r.succeeds(inEnv(outcome)))
	}
	r.write("web/Dockerfile", countingDockerfile)
	r.write("web/Procfile", "release: cat /www/index.html >>/data/releases\n")
	r.write("web/version", "one\n")
	r.environ = []string{"DODO_TEST_SOAK=" + os.Getenv("DODO_TEST_SOAK"), "DODO_TEST_STOPS=" + r.path("stops")}
	b.withoutStops(inEnv(`
		ssh dodo job status 1 --follow
		ssh dodo env create ENV; ssh dodo app install ENV valkey; code ENV web
		ssh dodo app create ENV web --volume /data --grace 0 --health /`))

	// However often dodo stops, the branch moves, and the release command runs once for each image and link.
	finish("push web One", "git ls-remote dodo:ENV/web | grep $(git -C web rev-parse HEAD)")
	finish("ssh dodo app update ENV web --link valkey", "ssh dodo app exec ENV web -- env | grep REDIS_URL")
	finish("ssh dodo app update ENV valkey --set memory=300Mi",
		"ssh dodo app exec ENV valkey -- valkey-cli acl users | grep web")
	finish("ssh dodo cron add ENV web count @yearly -- sed -i 2acron /data/releases",
		"ssh dodo cron list ENV | grep count")
	finish("ssh dodo cron run ENV web count", "ssh dodo cron list ENV | grep succeeded")
	r.write("web/version", "two\n")
	r.must("git", "-C", "web", "commit", "-qam", "Two")
	finish("ssh dodo app update ENV web --git "+r.serveGit()+"/web",
		"ssh dodo app status ENV web | grep $(git -C web rev-parse --short=7 HEAD)")
	ran := r.must("ssh", "dodo", "app", "exec", env, "web", "--", "cat", "/data/releases")
	if ran != "one\none\ncron\ntwo\n" {
		t.Errorf("the commands that have run are %q", ran)
	}
	finish("ssh dodo app remove ENV web --purge", "! ssh dodo app exec ENV valkey -- valkey-cli acl users | grep web")
	r.write("stack/compose.yaml", "services: {web: {build: ., environment: [PORT=80], ports: ['80']}}\n")
	r.write("stack/Dockerfile", countingDockerfile)
	r.write("stack/version", "built\n")
	finish("tar -cz stack | ssh dodo app install ENV - --name stack",
		"ssh dodo app exec ENV stack -- grep built /www/index.html")
	r.flags = r.flags[2:] // the kubeconfig would register the cluster again
	b.withoutStops(inEnv("ssh dodo doctor; ssh dodo env delete ENV --confirm ENV; ssh dodo cluster remove default"))
	b.checkStoppedAt(deployKinds.MatchString)
}

// serveGit offers the rig's folder as a git host, and returns its URL.
func (r *rig) serveGit() string {
	git, err := exec.LookPath("git")
	r.check(err)
	host := httptest.NewServer(&cgi.Handler{
		Path: git, Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + r.dir, "GIT_HTTP_EXPORT_ALL=1"},
	})
	r.Cleanup(host.Close)
	return host.URL
}

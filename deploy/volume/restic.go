package volume

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/client-go/tools/remotecommand"
	"k8s.io/client-go/util/exec"

	"dodo/deploy/volume/busybox"
	"dodo/store/restic"
)

// DefaultResticImage is its makers'. It has busybox too.
const DefaultResticImage = "restic/restic:0.18.1"

// runRestic makes a mover's pod one for restic, whose index grows with the data.
func runRestic(pod *corev1.Pod, image string, volumeBytes int64) {
	limit := min(512<<20+volumeBytes>>10, 4<<30)
	container := &pod.Spec.Containers[0]
	container.Image = image
	container.Resources.Limits[corev1.ResourceMemory] = *resource.NewQuantity(limit>>20<<20, resource.BinarySI)
	container.Env = []corev1.EnvVar{
		{Name: "GOMEMLIMIT", Value: fmt.Sprint(limit * 3 / 4)},
		// Each core takes memory, and a backup should leave some to the apps.
		{Name: "GOMAXPROCS", Value: "4"},
		{Name: "RESTIC_CACHE_DIR", Value: "/tmp/cache"},
	}
}

// Groups lists the claims that share each pod.
func (m *Mover) Groups() [][]string {
	byPod := map[string][]string{}
	for _, claim := range slices.Sorted(maps.Keys(m.pods)) {
		byPod[m.pods[claim]] = append(byPod[m.pods[claim]], claim)
	}
	return slices.SortedFunc(maps.Values(byPod), slices.Compare)
}

// A program that maps a file into memory changes its time only with the first write after a sync. restic would pass
// over the later ones, so each pass has it read again all that was written since the pass before began.
const (
	rereadScript = `[ ! -e /tmp/began ] || find ` + Root + ` -type f -newer /tmp/began -exec touch -a -c {} + || true
`
	markScript = `touch -d "@$(($(date +%s) - 2))" /tmp/began; sync -f ` + Root + `*
`
)

// Pass returns how restic runs for one pass over a claim's group. isLive means that the app writes meanwhile.
func (m *Mover) Pass(claim string, isLive bool) restic.Remote {
	if isLive {
		return m.remote(claim, rereadScript+markScript)
	}
	return m.remote(claim, rereadScript)
}

// remote runs a script, and then a command, in a claim's pod.
func (m *Mover) remote(claim, script string) restic.Remote {
	return func(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) (int, error) {
		args = append([]string{"sh", "-ec", script + `exec "$@"`, "sh"}, args...)
		streams := remotecommand.StreamOptions{Stdin: stdin, Stdout: stdout, Stderr: stderr}
		err := m.conn.Exec(ctx, m.ns, m.pods[claim], moverContainer, args, streams)
		if exit, ok := errors.AsType[exec.CodeExitError](err); ok {
			return exit.Code, nil
		}
		return 0, err
	}
}

// StageSnapshot is Stage for the volume of a name in one of restic's snapshots.
func (m *Mover) StageSnapshot(
	ctx context.Context, claim string, from *restic.Repository, id, name string, progress restic.Progress,
) error {
	if err := m.run(ctx, claim, busybox.UnstageScript, nil, io.Discard); err != nil {
		return err
	}
	const incoming = busybox.Staging + ".in"
	err := from.RestoreRemote(ctx, m.remote(claim, ""), id, Root+name, Root+claim+"/"+incoming, progress)
	if err != nil {
		return err
	}
	return m.run(ctx, claim, fmt.Sprintf("mv %s/* %s; rmdir %[1]s", incoming, busybox.Staging), nil, io.Discard)
}

// StageEmpty is Stage with no files.
func (m *Mover) StageEmpty(ctx context.Context, claim string) error {
	return m.run(ctx, claim, busybox.StageEmptyScript, nil, io.Discard)
}

// Package meter measures what pods, volumes and nodes use. It asks the kubelets, so a cluster needs no metrics server.
package meter

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"dodo/deploy/kube"
	"dodo/deploy/manifest"
	"dodo/deploy/oneoff"
	"dodo/deploy/volume"
	"dodo/deploy/workload"
	"dodo/store"
)

// statsLife is less than the ten seconds in which a kubelet renews its figures.
const statsLife = 2 * time.Second

// Client measures in one cluster.
type Client struct {
	conn      *kube.Conn
	workloads *workload.Client
	volumes   *volume.Client
	oneOffs   *oneoff.Client
	stats     kube.Cached[Stats]
}

// New returns a Client.
func New(conn *kube.Conn, workloads *workload.Client, volumes *volume.Client, oneOffs *oneoff.Client) *Client {
	return &Client{conn: conn, workloads: workloads, volumes: volumes, oneOffs: oneOffs}
}

// Stats are those of the nodes that have answered.
type Stats struct {
	// Pods are by namespace/name, and Disks by node.
	Pods  map[string]Pod
	Disks map[string]Disk
}

// Pod is what one uses: bytes of memory that cannot be reclaimed, and cores.
type Pod struct {
	Memory int64
	CPU    float64
}

// Disk is in bytes.
type Disk struct {
	Free int64 `json:"availableBytes"`
	Used int64 `json:"usedBytes"`
}

// summary is the part that dodo reads of a kubelet's summary API.
type summary struct {
	Node struct {
		Disk Disk `json:"fs"`
	} `json:"node"`
	Pods []struct {
		Ref        struct{ Name, Namespace string } `json:"podRef"`
		Containers []struct {
			CPU    struct{ UsageNanoCores float64 }
			Memory struct{ WorkingSetBytes int64 }
		} `json:"containers"`
	} `json:"pods"`
}

// Stats fails only if no node answers.
func (c *Client) Stats(ctx context.Context) (Stats, error) {
	return c.stats.Get(ctx, statsLife, func(ctx context.Context) (Stats, error) {
		nodes, err := c.conn.Nodes(ctx)
		if err != nil {
			return Stats{}, err
		}
		summaries, failures := make([]summary, len(nodes)), make([]error, len(nodes))
		var all sync.WaitGroup
		for i, node := range nodes {
			if node.Ready {
				all.Go(func() { failures[i] = c.ask(ctx, node.Name, &summaries[i]) })
			}
		}
		all.Wait()
		stats := Stats{Pods: map[string]Pod{}, Disks: map[string]Disk{}}
		for i, node := range nodes {
			if node.Ready && failures[i] == nil {
				stats.add(node.Name, summaries[i])
			}
		}
		if len(stats.Disks) == 0 {
			return stats, errors.Join(failures...)
		}
		return stats, nil
	})
}

func (c *Client) ask(ctx context.Context, node string, into *summary) error {
	answer, err := c.conn.Admin.Core.RESTClient().Get().Resource("nodes").Name(node).SubResource("proxy").
		Suffix("stats", "summary").SetHeader("Accept", "application/json").DoRaw(ctx)
	if err != nil {
		return fmt.Errorf("the kubelet of %s: %w", node, err)
	}
	return json.Unmarshal(answer, into)
}

func (s Stats) add(node string, of summary) {
	s.Disks[node] = of.Node.Disk
	for _, pod := range of.Pods {
		var sum Pod
		for _, c := range pod.Containers {
			sum.Memory, sum.CPU = sum.Memory+c.Memory.WorkingSetBytes, sum.CPU+c.CPU.UsageNanoCores/1e9
		}
		s.Pods[pod.Ref.Namespace+"/"+pod.Ref.Name] = sum
	}
}

// Volumes walks through an environment's files, in pods that end with the dodo of that ID. A kubelet's own figures are
// those of the whole disk, where volumes are folders on it.
func (c *Client) Volumes(ctx context.Context, ns kube.Namespace, server string) (all []store.VolumeUsage, err error) {
	meters, err := c.volumes.Meters(ctx, ns)
	if err != nil {
		return nil, err
	}
	for _, meter := range meters {
		if err := c.measure(ctx, ns, server, meter); err != nil {
			return nil, err
		}
		all = append(all, meter.Volumes...)
	}
	return all, nil
}

// measureScript prints a folder's kibibytes, and its disk's free blocks and their size. Files may vanish under du.
const measureScript = `for folder; do
	echo "$(du -skx "$folder" 2>/dev/null | cut -f1) $(stat -fc '%a %S' "$folder")"
done`

func (c *Client) measure(ctx context.Context, ns kube.Namespace, server string, meter volume.Meter) error {
	req := oneoff.Request{App: "dodo", Release: manifest.New(ns, nil), Mark: "measure " + rand.Text()}
	defer func() {
		ctx, cancel := kube.WithGrace(ctx)
		defer cancel()
		_ = c.oneOffs.Remove(ctx, req) // or dodo's next start will
	}()
	starting, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	pod, err := c.oneOffs.Hold(starting, req, server, meter.Pod, func(string, bool) {})
	if err != nil {
		return err
	}
	var printed strings.Builder
	command := workload.Command{Args: []string{"sh", "-c", measureScript, "sh"}, Stdout: &printed}
	for _, v := range meter.Volumes {
		command.Args = append(command.Args, volume.Root+v.Name)
	}
	if _, err := c.workloads.ExecIn(ctx, ns, pod, "", command); err != nil {
		return err
	}
	lines := strings.NewReader(printed.String())
	for i := range meter.Volumes {
		v := &meter.Volumes[i]
		var kibibytes, freeBlocks, blockSize int64
		if _, err := fmt.Fscan(lines, &kibibytes, &freeBlocks, &blockSize); err != nil {
			return fmt.Errorf("measure the volume %s: %w", v.Name, err)
		}
		v.Used = kibibytes << 10
		v.Free = max(min(v.Size-v.Used, freeBlocks*blockSize), 0)
	}
	return nil
}

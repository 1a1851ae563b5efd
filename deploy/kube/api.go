package kube

import (
	"context"
	"dodo/deploy/internal/unsplit"
	"dodo/store"
	"net/netip"
)

// Namespace is where apps run: an environment's namespace, or dodo's own.
type Namespace = unsplit.Space

// UnreachableError means that work must wait for the cluster.
type UnreachableError = unsplit.UnreachableError

// TransientError is a failure that may well pass.
type TransientError = unsplit.TransientError

// Node is one machine of a cluster.
type Node = unsplit.Node

// Pod is how one pod is doing.
type Pod = unsplit.Pod

// Failure is the last time that a container ended by itself, or that a scheduled job failed.
type Failure = unsplit.Failure

// Progress is told what a wait is for, and whether that looks stuck. Lines
// after the first come from a pod's log.
type Progress = unsplit.Progress

// AllEnvs stands for all environments, whose walls change with the nodes.
const AllEnvs = unsplit.Everywhere

// AllClusters is the selector that every cluster matches.
const AllClusters = unsplit.AllClusters

// MinVersion is the first with admission policies.
const MinVersion = unsplit.MinVersion

// System is dodo's own space, for infrastructure apps.
var System = unsplit.System

// ReadKubeconfig returns the current context of a kubeconfig, alone. It refuses
// one that would make dodo run a program or read another file.
func ReadKubeconfig(name string, data []byte) ([]byte, error) {
	return unsplit.ReadKubeconfig(name, data)
}

// IsSelector tells a selector from a cluster's name.
func IsSelector(s string) bool {
	return unsplit.IsSelector(s)
}

// Selects reports whether a selector, as kubectl takes it, matches a cluster's labels.
func Selects(selector string, set map[string]string) (bool, error) {
	return unsplit.Selects(selector, set)
}

// CheckLabel refuses what no selector could name.
func CheckLabel(key, value string) error {
	return unsplit.CheckLabel(key, value)
}

type Conn struct {
	Unsplit *unsplit.Cluster
	Watches *Watches
}

// Do runs fn, and cuts it short if the cluster goes away. It marks errors that
// are not fn's fault as *UnreachableError or TransientError.
func (c *Conn) Do(ctx context.Context, fn func(context.Context) error) error {
	return c.Unsplit.Do(ctx, fn)
}

// BestEffort is Do for a caller who can manage without the answer.
func (c *Conn) BestEffort(ctx context.Context, fn func(context.Context) error) error {
	return c.Unsplit.Glance(ctx, fn)
}

// Unreachable returns an *UnreachableError while the cluster is known to be down.
func (c *Conn) Unreachable() error {
	return c.Unsplit.Unreachable()
}

// Ping makes one request, so that Do can tell whether the cluster is there.
func (c *Conn) Ping(ctx context.Context) error {
	return c.Unsplit.Ping(ctx)
}

// Close ends the watches.
func (c *Conn) Close() {
	c.Unsplit.Close()
}

// UseKubeconfig makes all later requests with other credentials.
func (c *Conn) UseKubeconfig(kubeconfig []byte) error {
	return c.Unsplit.UseKubeconfig(kubeconfig)
}

// APIHost is the host name or address of the cluster's API server.
func (c *Conn) APIHost() string {
	return c.Unsplit.APIHost()
}

// APIAddress is its whole address.
func (c *Conn) APIAddress() string {
	return c.Unsplit.APIAddress()
}

// CheckCAHash returns the hash of the cluster's CA as kubeadm prints it, and an
// error if want is neither empty nor that. It also takes a hash of the
// certificate, or of its file as in a k3s token.
func (c *Conn) CheckCAHash(want string) (string, error) {
	return c.Unsplit.CheckCAHash(want)
}

// Version asks the API server for its own.
func (c *Conn) Version(ctx context.Context) (string, error) {
	return c.Unsplit.Version(ctx)
}

// Nodes lists the cluster's.
func (c *Conn) Nodes(ctx context.Context) (nodes []Node, err error) {
	return c.Unsplit.Nodes(ctx)
}

// Identity tells a cluster from every other, whatever its address.
func (c *Conn) Identity(ctx context.Context) (string, error) {
	return c.Unsplit.Identity(ctx)
}

// EnvNamespaces returns the environments that have a namespace in the cluster, of any dodo.
func (c *Conn) EnvNamespaces(ctx context.Context) (spaces []Namespace, err error) {
	return c.Unsplit.Spaces(ctx)
}

// HasDefaultStorageClass reports whether claims that name no storage class get a volume.
func (c *Conn) HasDefaultStorageClass(ctx context.Context) (bool, error) {
	return c.Unsplit.HasStorage(ctx)
}

// LocalNodeAddress returns the address of the node that this machine is, if it is one.
func (c *Conn) LocalNodeAddress(ctx context.Context) (netip.Addr, error) {
	return c.Unsplit.NodeHere(ctx)
}

type Watches struct {
	Unsplit *unsplit.Cluster
}

// Subscribe signals when an object of an app changes or, with no app, any object
// of the space. Changes merge while the listener is busy.
func (c *Watches) Subscribe(space Namespace, app string) (changes <-chan struct{}, stop func()) {
	return c.Unsplit.Changes(space, app)
}

// OnPossibleDrift sets what is called when an object of a space may have drifted. It
// is given the environment's name, "infra" or Everywhere, and must not block.
func (c *Watches) OnPossibleDrift(fn func(env string)) {
	c.Unsplit.OnTouched(fn)
}

// MayHaveDrifted reports, from the watches alone, whether any of the objects may have drifted.
func (c *Watches) MayHaveDrifted(ctx context.Context, recorded []store.Object) (bool, error) {
	return c.Unsplit.Touched(ctx, recorded)
}

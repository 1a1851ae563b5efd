package store

import (
	"cmp"
	"net/netip"
	"time"
)

// The tables that say what exists and how far it has got.
const (
	Envs     Table[Env]      = "envs"     // by name
	Domains  Table[string]   = "domains"  // reversed domain to environment
	Ranges   Table[string]   = "ranges"   // private address range to environment
	Apps     Table[App]      = "apps"     // by Key(scope, name)
	Ports    Table[string]   = "ports"    // Serial(port) to the key of its app
	Kept     Table[KeptData] = "kept"     // by the key of a removed app
	Settings Table[string]   = "settings" // what the server last ran with
)

// RunningSetting is among the Settings from a start of the server to its orderly end.
const RunningSetting = "running"

// EnvState is where an environment is in its life.
type EnvState string

// An environment is failed when the job that creates it failed or was canceled.
const (
	EnvCreating EnvState = "creating"
	EnvReady    EnvState = "ready"
	EnvFailed   EnvState = "failed"
	EnvDeleting EnvState = "deleting"
)

// Env is what dodo knows of an environment beside its repository.
type Env struct {
	// ID tells this environment from an earlier or later one of the same name.
	ID     string `json:"id"`
	Name   string `json:"name"`
	Domain string `json:"domain"`
	// More are the domains that were added later.
	More []string `json:"more,omitempty"`
	// Leaving are domains that were removed, and are held until the cluster has let them go.
	Leaving []string     `json:"leaving,omitempty"`
	Owner   string       `json:"owner"`
	Cluster string       `json:"cluster,omitempty"`
	Range   netip.Prefix `json:"range"`
	State   EnvState     `json:"state"`
	Created time.Time    `json:"created"`
	// Job is the latest job that creates or deletes the environment.
	Job string `json:"job"`
	// Revision is the last commit that was turned into a job.
	Revision string `json:"revision,omitempty"`
	// Pending goes with the commit after Revision, in case that gets its job late.
	Pending Pending `json:"pending,omitzero"`
	// Quota and Sources are set by server admins. Sources are hosts that charts
	// may come from although their addresses are not public.
	Quota   Quota    `json:"quota,omitzero"`
	Sources []string `json:"sources,omitempty"`
	// Allowed is what they have allowed its apps beyond the usual.
	Allowed Allowances `json:"allowed,omitzero"`
	// Lost means that its cluster no longer has its namespace, and it waits to be rebuilt.
	Lost bool `json:"lost,omitempty"`
	// Move is empty unless a second cluster has a copy of it.
	Move Move `json:"move,omitzero"`
	// RepairPaused mirrors env.yaml at that commit.
	RepairPaused bool `json:"repairPaused,omitempty"`
	// RawSockets leaves its apps the capability NET_RAW.
	RawSockets bool `json:"rawSockets,omitempty"`
	// NeedsSecondFactor means that a password alone signs nobody in.
	NeedsSecondFactor bool `json:"needsSecondFactor,omitempty"`
	// HasPrivateSites is set with its first private website. Visitors from outside then get a page that says so.
	HasPrivateSites bool `json:"hasPrivateSites,omitempty"`
	// Isolation and Certificate are the environment's own objects in its cluster.
	Isolation   []Object  `json:"walls,omitempty"`
	Certificate []Object  `json:"certificate,omitempty"`
	RenewAt     time.Time `json:"renewAt,omitzero"`
	// HostsDelivered sums up what Certificate holds for single host names.
	HostsDelivered string `json:"hostsDelivered,omitempty"`
}

// Pending is what a command does to an app's data, which its commit does not say.
type Pending struct {
	App          string `json:"app"`
	StagedBackup string `json:"spool,omitempty"`
	Purge        bool   `json:"purge,omitempty"`
	GivesUp      bool   `json:"givesUp,omitempty"`
}

// Quota bounds an environment, in Kubernetes' quantities. Empty is the default.
type Quota struct {
	CPU     string `json:"cpu,omitempty"`
	Memory  string `json:"memory,omitempty"`
	Storage string `json:"storage,omitempty"`
	Pods    string `json:"pods,omitempty"`
	// Disk is the room for its repository on dodo's own disk.
	Disk string `json:"disk,omitempty"`
	// Images is the room there for its apps' images and code.
	Images string `json:"images,omitempty"`
	// These bound one build. BuildTime is a duration.
	BuildMemory string `json:"buildMemory,omitempty"`
	BuildDisk   string `json:"buildDisk,omitempty"`
	BuildTime   string `json:"buildTime,omitempty"`
}

// Or returns the quota with another's amounts in place of those that it lacks.
func (q Quota) Or(other Quota) Quota {
	return Quota{
		CPU: cmp.Or(q.CPU, other.CPU), Memory: cmp.Or(q.Memory, other.Memory), Pods: cmp.Or(q.Pods, other.Pods),
		Storage: cmp.Or(q.Storage, other.Storage), Disk: cmp.Or(q.Disk, other.Disk),
		Images: cmp.Or(q.Images, other.Images), BuildMemory: cmp.Or(q.BuildMemory, other.BuildMemory),
		BuildDisk: cmp.Or(q.BuildDisk, other.BuildDisk), BuildTime: cmp.Or(q.BuildTime, other.BuildTime),
	}
}

// Allowances widen what an environment's charts may do.
type Allowances struct {
	// Groups are the API groups of operators, whose namespaced kinds they may make.
	Groups []string `json:"groups,omitempty"`
	// ReadAPI lets their pods reach the API server, and read there what their roles allow.
	ReadAPI bool `json:"readAPI,omitempty"`
}

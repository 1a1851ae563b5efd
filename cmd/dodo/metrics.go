package main

import (
	"context"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"dodo/apps/builtin/dns"
	"dodo/provision/metrics"
	"dodo/provision/usage"
	"dodo/sshapp"
)

// collector reads the servers' own counts at each scrape, and asks the clusters what the apps use.
type collector struct {
	figures    *metrics.Service
	nameServer *dns.Server
	sshServer  *sshapp.Server
}

// Describe implements prometheus.Collector. Saying nothing leaves the checks to the scrape.
func (collector) Describe(chan<- *prometheus.Desc) {}

// Collect implements prometheus.Collector.
func (c collector) Collect(to chan<- prometheus.Metric) {
	stats, err := c.figures.Gather()
	if err != nil {
		to <- prometheus.NewInvalidMetric(prometheus.NewInvalidDesc(err), err)
	}
	const gauge, counter = prometheus.GaugeValue, prometheus.CounterValue
	one := func(kind prometheus.ValueType, name, help string, value float64) {
		to <- prometheus.MustNewConstMetric(prometheus.NewDesc("dodo_"+name, help, nil, nil), kind, value)
	}
	each := func(kind prometheus.ValueType, name, help, label string, values map[string]int64) {
		desc := prometheus.NewDesc("dodo_"+name, help, []string{label}, nil)
		for key, value := range values {
			to <- prometheus.MustNewConstMetric(desc, kind, float64(value), key)
		}
	}
	each(gauge, "build_info", "The version that runs.", "version", map[string]int64{version: 1})
	each(gauge, "jobs", "Jobs that have not ended.", "state", stats.Jobs)
	each(counter, "jobs_ended_total", "Jobs that have ended since the start.", "state", stats.JobsEnded)
	one(gauge, "job_queue_age_seconds", "How long ago the oldest unfinished job was queued.", stats.QueueAge.Seconds())
	each(gauge, "environments", "Environments.", "state", stats.Envs)
	each(gauge, "cluster_up", "Whether a cluster is bootstrapped and answers.", "cluster", stats.ClustersUp)
	each(gauge, "certificate_expiry_timestamp_seconds", "When the certificate that a domain serves expires.",
		"domain", timestamps(stats.Certificates))
	each(gauge, "dnssec_signature_expiry_timestamp_seconds", "When a zone's first signature expires.",
		"domain", timestamps(stats.Signatures))
	if !stats.LastBackup.IsZero() {
		one(gauge, "backup_timestamp_seconds", "When the last scheduled backup that lacks nothing was taken.",
			float64(stats.LastBackup.Unix()))
	}
	each(gauge, "backup_target_timestamp_seconds",
		"When a target of the server's last got a backup that lacks nothing.",
		"target", timestamps(stats.Targets))
	c.collectApps(to)
	each(counter, "dns_queries_total", "DNS questions, by the code of the answer, or LIMITED.",
		"result", c.nameServer.Counts())
	ssh := c.sshServer.Counts()
	one(gauge, "ssh_connections", "Open SSH connections.", float64(ssh.Open))
	one(counter, "ssh_refused_total", "SSH connections that ended without signing in.", float64(ssh.Refused))
	each(counter, "ssh_commands_total", "SSH commands that have ended.", "result", ssh.Commands)
}

var appMetrics = []struct {
	kind       prometheus.ValueType
	name, help string
	value      func(usage.App) float64
}{
	{prometheus.GaugeValue, "memory_bytes", "The working set of an app's containers.",
		func(a usage.App) float64 { return float64(a.Memory) }},
	{prometheus.GaugeValue, "cpu_cores", "The cores that an app's containers use.",
		func(a usage.App) float64 { return a.CPU }},
	{prometheus.GaugeValue, "disk_bytes", "What an app's volumes held when they were last measured.",
		func(a usage.App) float64 { return float64(a.Disk) }},
	{prometheus.GaugeValue, "disk_size_bytes", "The size of those volumes.",
		func(a usage.App) float64 { return float64(a.DiskSize) }},
	{prometheus.CounterValue, "requests_total", "The requests that an app's websites have answered.",
		func(a usage.App) float64 { return float64(a.Requests) }},
	{prometheus.GaugeValue, "restarts", "How often the containers of an app's present pods have restarted.",
		func(a usage.App) float64 { return float64(a.Restarts) }},
}

func (c collector) collectApps(to chan<- prometheus.Metric) {
	envs, err := c.figures.Apps(context.Background())
	if err != nil {
		to <- prometheus.NewInvalidMetric(prometheus.NewInvalidDesc(err), err)
	}
	for _, metric := range appMetrics {
		desc := prometheus.NewDesc("dodo_app_"+metric.name, metric.help, []string{"env", "app"}, nil)
		for _, env := range envs {
			for _, app := range env.Apps {
				to <- prometheus.MustNewConstMetric(desc, metric.kind, metric.value(app), env.Name, app.Name)
			}
		}
	}
}

func timestamps(times map[string]time.Time) map[string]int64 {
	seconds := map[string]int64{}
	for key, at := range times {
		seconds[key] = at.Unix()
	}
	return seconds
}

func metricsHandler(c collector) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(
		c,
		collectors.NewGoCollector(),
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
	)
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: 4}))
	return mux
}

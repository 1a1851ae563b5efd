package clusters

import (
	"context"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"

	"dodo/apps/builtin/certs"
	"dodo/deploy/ingress"
	"dodo/deploy/kube"
	"dodo/provision/background"
	"dodo/store"
	"dodo/store/util/errs"
)

// A cluster's callback endpoint is how its ingress and pods reach dodo, for the portal and sign-in.

const (
	firstCallbackRetry = 5 * time.Second
	lastCallbackRetry  = firstCallbackRetry << 7
)

func callbackKeyName(cluster string) string { return store.Key("cluster", cluster, "door-key") }

// CertificateFor is the one that an ingress expects when it calls dodo by a name.
func (r *Registry) CertificateFor(host string) (certs.Pair, error) {
	if host == ingress.GateHost(r.ServerID) {
		return r.selfSigned("door/gate-certificate", host)
	}
	return r.callbackCertificate()
}

func (r *Registry) callbackCertificate() (certs.Pair, error) {
	return r.selfSigned("door/certificate", ingress.CallbackHost(r.ServerID))
}

// selfSigned makes a certificate at the first call, and keeps it as a secret.
func (r *Registry) selfSigned(secret, host string) (pair certs.Pair, err error) {
	data, err := r.Store.SecretOnce(secret, func() ([]byte, error) {
		pair, err := certs.SelfSigned(host)
		if err != nil {
			return nil, err
		}
		return json.Marshal(pair)
	})
	if err != nil {
		return pair, err
	}
	err = json.Unmarshal(data, &pair)
	return pair, err
}

// ClusterOfKey checks an ingress's credential, which starts with its cluster's name.
func (r *Registry) ClusterOfKey(key string) (string, bool) {
	name, _, _ := strings.Cut(key, ":")
	want, err := r.Store.Secret(callbackKeyName(name))
	return name, err == nil && want != nil && subtle.ConstantTimeCompare(want, []byte(key)) == 1
}

func (r *Registry) useCallback(c *Cluster, record store.Cluster, callback store.Callback) error {
	key, err := r.Store.Secret(callbackKeyName(c.Name))
	if err != nil {
		return err
	}
	var pair certs.Pair
	if strings.HasPrefix(callback.URL, "https:") {
		pair, err = r.callbackCertificate()
		if err != nil {
			return err
		}
	}
	used := ingress.Callback{Server: r.ServerID, Addr: callback.Addr, Key: string(key), Certificate: pair.Chain}
	if record.PullsImages {
		used.ImagePort = r.ImagePort
	}
	if hasStandby(record) {
		used.Standby, err = r.standbyOf(c.Name)
		if err != nil {
			return err
		}
		used.Standby.InUse = record.Standby == store.StandbyInUse
	}
	c.Ingress.UseCallback(used)
	return nil
}

// UpdateCallback brings a cluster's callback endpoint up to date. It has the ingress try it if it has changed or,
// with retry, if it did not work before.
func (r *Registry) UpdateCallback(ctx context.Context, c *Cluster, retry bool) (store.Callback, error) {
	c.callbackMu.Lock()
	defer c.callbackMu.Unlock()
	record, _, err := store.Clusters.Read(r.Store, c.Name)
	if err != nil || record.Leaving {
		return store.Callback{}, err
	}
	before := record.Callback
	now, err := r.applyCallback(ctx, c, record, retry)
	if err != nil {
		return now, err
	}
	if now.Addr != before.Addr {
		defer c.CheckForDrift(kube.AllEnvs) // it is in every environment's isolation
		defer background.Notify(c.standbyChanged)
	}
	if mayRecover(now) {
		background.Notify(c.callbackFailed)
	}
	if err := ctx.Err(); err != nil {
		return now, err
	}
	if hasMoved(before, now) || now.CallbackProblem != before.CallbackProblem {
		err := r.Store.Update(func(tx *store.Tx) error {
			store.Clusters.Edit(tx, c.Name, func(record *store.Cluster) { record.Callback = now })
			return nil
		})
		if err != nil {
			return now, err
		}
	}
	c.callbackKnown.Store(true)
	return now, nil
}

func hasMoved(before, now store.Callback) bool {
	return !slices.Equal(now.Objects, before.Objects) || now.URL != before.URL || now.Addr != before.Addr
}

// applyCallback returns an error only if the cluster could not be asked. Any other trouble is the result's Problem.
func (r *Registry) applyCallback(
	ctx context.Context, c *Cluster, record store.Cluster, retry bool,
) (store.Callback, error) {
	address, before := r.AdvertiseURLOf(record), record.Callback
	addr, unreached := r.locate(ctx, c, address)
	now := store.Callback{URL: address, Addr: addr, CallbackProblem: before.CallbackProblem}
	if ctx.Err() != nil {
		return now, ctx.Err()
	}
	if unreached != nil && address == before.URL && before.Addr.IsValid() {
		now.Addr, unreached = before.Addr, nil // a resolver's bad moment must not close it
	}
	if err := r.useCallback(c, record, now); err != nil {
		return now, err
	}
	refusal := c.Kube.Do(ctx, func(ctx context.Context) (err error) {
		now.Objects, now.Service, err = c.Ingress.ApplyCallback(ctx, before)
		return err
	})
	switch {
	case refusal != nil && c.couldNotAnswer(ctx, refusal):
		return now, refusal
	case refusal != nil:
		now.Objects, now.Service = before.Objects, before.Service
		now.CallbackProblem = problem(
			fmt.Sprintf("cluster %s refuses what leads its ingress to dodo (%v)", c.Name, refusal),
			"the cluster's admin", "allow that, or upgrade its Traefik")
	case unreached == nil && (hasMoved(before, now) || retry && now.Problem != ""):
		now.CallbackProblem = store.CallbackProblem{}
		unreached = c.Ingress.ProbeCallback(ctx)
	}
	if unreached != nil {
		fix := "set --http-listen, or --advertise-url of `dodo serve` or `cluster set`, " +
			"to an address that pods can reach"
		if record.Agent != nil && record.AdvertiseURL == "" {
			fix = "let pods through the firewall of the agent's machine to that address, or join again with --listen"
		}
		now.CallbackProblem = problem(
			fmt.Sprintf("the ingress of cluster %s does not reach dodo at %s (%v)", c.Name, address, unreached),
			"the server's operator", fix)
	}
	return now, nil
}

func problem(cause, who, fix string) store.CallbackProblem {
	return store.CallbackProblem{Problem: fmt.Sprintf("%s; %s must %s", cause, who, fix), Cause: cause, Fix: fix}
}

func (c *Cluster) couldNotAnswer(ctx context.Context, err error) bool {
	return ctx.Err() != nil || c.Kube.Unreachable() != nil ||
		errors.As(err, new(*kube.UnreachableError)) || errors.As(err, new(kube.TransientError))
}

// mayRecover reports whether a callback endpoint that does not work could begin to by itself.
func mayRecover(callback store.Callback) bool {
	return callback.Problem != "" && callback.Addr.IsValid()
}

func callbackPauses() *backoff.ExponentialBackOff {
	return &backoff.ExponentialBackOff{
		InitialInterval: firstCallbackRetry, MaxInterval: lastCallbackRetry, Multiplier: 2,
	}
}

// retryCallback tries one for as long as it may recover, as no watch tells when Traefik or the network is ready.
func (r *Registry) retryCallback(ctx context.Context, c *Cluster) {
	for background.Await(ctx, c.callbackFailed) {
		pauses := callbackPauses()
		for background.Sleep(ctx, pauses.NextBackOff()) {
			record, _, err := store.Clusters.Read(r.Store, c.Name)
			if err != nil || !mayRecover(record.Callback) {
				break
			}
			_ = c.Kube.Do(ctx, func(ctx context.Context) error { // the record keeps its problem
				_, err := r.UpdateCallback(ctx, c, true)
				return err
			})
		}
	}
}

// LockOut takes this dodo's account and callback endpoint out of a cluster that is leaving.
func (r *Registry) LockOut(ctx context.Context, c *Cluster, record store.Cluster) error {
	// An update that is under way would put the routes back. Later ones see that the cluster is leaving.
	c.callbackMu.Lock()
	defer c.callbackMu.Unlock()
	forwards, _, err := store.Forwards.Read(r.Store, c.Name)
	if err != nil {
		return err
	}
	return c.Accounts.LockOut(ctx, r.ServerID, slices.Concat(record.Callback.Objects, forwards))
}

// NoCallbackError refuses sign-in for an app, as its cluster does not reach dodo.
type NoCallbackError struct{ error }

func (NoCallbackError) Code() errs.Code { return errs.Unavailable }

func isBehindGate(access store.Access) bool { return access.Auth != "" && !access.Private }

func needsCallback(access store.Access) bool {
	return len(access.Callbacks) > 0 || isBehindGate(access)
}

// CallbackFor returns the callback endpoint, or refuses an app that begins to need one that does not work.
func (r *Registry) CallbackFor(
	ctx context.Context, c *Cluster, app string, before, wanted store.Access,
) (store.Callback, error) {
	record, _, err := store.Clusters.Read(r.Store, c.Name)
	if err != nil {
		return store.Callback{}, err
	}
	works := record.Callback.Problem == "" && c.callbackKnown.Load()
	if works || !needsCallback(wanted) || needsCallback(before) {
		return record.Callback, nil
	}
	callback, err := r.UpdateCallback(ctx, c, true)
	if err != nil || callback.Problem == "" {
		return callback, err
	}
	without := "--auth off"
	if len(wanted.Callbacks) > 0 {
		without = "--oidc none"
	}
	cause := fmt.Errorf("%s needs sign-in, and %s. To do without sign-in, add %s", app, callback.Problem, without)
	return callback, NoCallbackError{cause}
}

// OfferImages returns once a cluster's nodes can pull the images that dodo keeps. The first call gives them the way.
func (r *Registry) OfferImages(ctx context.Context, c *Cluster, progress kube.Progress) error {
	record, _, err := store.Clusters.Read(r.Store, c.Name)
	if err != nil {
		return err
	}
	if !record.PullsImages {
		err := r.Store.Update(func(tx *store.Tx) error {
			store.Clusters.Edit(tx, c.Name, func(record *store.Cluster) { record.PullsImages = true })
			return nil
		})
		if err != nil {
			return err
		}
	}
	callback := record.Callback
	hasForwarder := slices.ContainsFunc(callback.Objects, func(o store.Object) bool { return o.Kind == "DaemonSet" })
	if !hasForwarder || callback.Problem != "" || !c.callbackKnown.Load() {
		callback, err = r.UpdateCallback(ctx, c, true)
	}
	if err != nil {
		return err
	}
	if callback.Problem != "" {
		return errs.Unavailable.Errorf("the cluster gets the image from dodo, and %s", callback.Problem).
			Step(callback.Fix)
	}
	return c.Ingress.AwaitForwarders(ctx, progress)
}

// RemoveOrphans deletes the pods of `app exec --one-off` whose users were cut off when dodo last ended.
func (r *Registry) RemoveOrphans(started time.Time) func(context.Context, *Cluster) {
	return func(ctx context.Context, c *Cluster) {
		// In a cluster that is down now, they end by themselves within a day.
		_ = c.Kube.Do(ctx, func(ctx context.Context) error {
			return c.OneOffs.RemoveOrphans(ctx, r.ServerID, started.Truncate(time.Second))
		})
	}
}

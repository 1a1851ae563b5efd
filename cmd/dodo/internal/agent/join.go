package agent

import (
	"cmp"
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"path/filepath"

	"dodo/cmd/dodo/internal/setup"
	"dodo/provision/clusterops"
	"dodo/provision/jobs"
	"dodo/provision/task"
	"dodo/provision/tunnel"
	"dodo/sshapp/cli/command"
	"dodo/sshapp/view"
	"dodo/store/util/errs"
	"dodo/store/util/text"
)

// Options are the argument and flags of `dodo join`.
type Options struct {
	Token, KubeconfigFile, Dir   string
	Force, NoStorage, Foreground bool
	// Listen and Ingress, if they are not valid, are on the node that this machine is.
	Listen  netip.AddrPort
	Ingress netip.Addr
}

// joining is one run of `dodo join`.
type joining struct {
	Options
	token tunnel.Token
	state state
	// out gets the result, and progress all else.
	out, progress io.Writer
}

// Join registers the cluster and shows its bootstrap. It leaves the agent running as a service or, in the foreground,
// is that until ctx ends.
func Join(ctx context.Context, options Options, out, progress io.Writer) error {
	token, err := tunnel.ParseToken(options.Token)
	if err != nil {
		return err
	}
	j := &joining{Options: options, token: token, out: out, progress: progress}
	before, err := readState(j.Dir, stateFile)
	if err != nil {
		return err
	}
	// This may be a boot, at which neither dodo nor the cluster need be up.
	if j.Foreground && before.Token == j.tokenHash() {
		_, _ = fmt.Fprintf(out, "Cluster %s has joined already.\n", before.Cluster)
		return Run(ctx, j.Dir)
	}
	if !j.Foreground {
		if err := checkMachine(); err != nil {
			return err
		}
	}
	talk, first, err := j.register(ctx, before)
	if err != nil {
		return err
	}
	defer talk.close()
	if j.Foreground {
		return j.stay(ctx, talk, first)
	}
	if err := startService(j.Dir); err != nil {
		return errs.Unavailable.Errorf("%s is registered, but its agent does not run: %w", j.state.Cluster, err).
			Hint("mend that, and run the same command again")
	}
	return j.follow(talk, first)
}

func (j *joining) tokenHash() string { return tunnel.HashSecret(j.token.Secret[:]) }

// stay goes on as the agent after a bootstrap that has failed too, since a retry of that needs it.
func (j *joining) stay(ctx context.Context, talk *talk, first *jobs.Job) error {
	go func() {
		defer talk.close()
		if err := j.follow(talk, first); err != nil && ctx.Err() == nil {
			_, _ = fmt.Fprintln(j.progress, "error:", err)
		}
	}()
	return Run(ctx, j.Dir)
}

// register returns once dodo has the cluster and the state is kept, with the first state of the bootstrap, if any.
func (j *joining) register(ctx context.Context, before state) (_ *talk, first *jobs.Job, err error) {
	home, err := j.inspect(ctx)
	if err != nil {
		return nil, nil, err
	}
	if err := j.prepareState(ctx, home, before); err != nil {
		return nil, nil, err
	}
	talk, err := startTalk(ctx, j.state)
	if err != nil {
		return nil, nil, err
	}
	first, err = j.enter(ctx, talk, home)
	if err == nil {
		err = j.state.write(j.Dir, stateFile)
	}
	if err != nil {
		talk.close()
		return nil, nil, err
	}
	_ = os.Remove(filepath.Join(j.Dir, joiningFile)) // it has nothing that the state lacks
	return talk, first, nil
}

func (j *joining) inspect(ctx context.Context) (clusterops.Home, error) {
	data, err := setup.ReadKubeconfig(j.KubeconfigFile)
	if err != nil {
		return clusterops.Home{}, err
	}
	return clusterops.InspectHome(ctx, j.KubeconfigFile, data)
}

// prepareState keeps a token's key before dodo hears of it, so that a join which is cut off can be run again.
func (j *joining) prepareState(ctx context.Context, home clusterops.Home, before state) (err error) {
	if before.Token == j.tokenHash() {
		j.state = before
		return nil
	}
	if j.state, err = readState(j.Dir, joiningFile); err != nil {
		return err
	}
	if j.state.Token != j.tokenHash() {
		j.state = state{Token: j.tokenHash(), Seed: make([]byte, ed25519.SeedSize)}
		_, _ = rand.Read(j.state.Seed) // it never fails
	}
	j.state.Server = tunnel.Server{Address: j.token.Address, HostKey: j.token.HostKey[:]}
	if err := j.state.locate(ctx, home, j.Options); err != nil {
		return err
	}
	return j.state.write(j.Dir, joiningFile)
}

// enter holds the two rounds that clusterops describes.
func (j *joining) enter(ctx context.Context, talk *talk, home clusterops.Home) (first *jobs.Job, err error) {
	application := home.Application()
	application.Secret, application.Force, application.NoStorage = j.token.Secret[:], j.Force, j.NoStorage
	reply, err := talk.ask(application)
	if err != nil || reply.Admission == nil {
		return nil, cmp.Or(err, errCutOff)
	}
	admission := reply.Admission
	for _, warning := range admission.Warnings {
		_, _ = fmt.Fprintln(j.progress, "warning:", text.Line(warning))
	}
	j.state.Cluster = text.Line(admission.Cluster)
	j.state.Targets.FirstPort = uint16(min(admission.Ports.First, firstNodePort))
	j.state.Targets.LastPort = uint16(max(admission.Ports.Last, lastNodePort))
	if admission.HasJoined {
		_, _ = fmt.Fprintf(j.progress, "Cluster %s has joined already.\n", j.state.Cluster)
		return nil, nil
	}

	if err := j.checkListen(); err != nil {
		return nil, err
	}
	entry := clusterops.Entry{Callback: j.state.Listen}
	if entry.Sources, err = sources(j.state.Targets.Ingress.Addr()); err != nil {
		return nil, err
	}
	if entry.Kubeconfig, err = home.CreateAccount(ctx, admission.ServerID); err != nil {
		return nil, err
	}
	if reply, err = talk.ask(entry); err != nil || reply.Job == nil {
		return nil, cmp.Or(err, errCutOff)
	}
	return reply.Job, nil
}

// checkListen comes while the token is still good. An earlier join's service may have the address, and is replaced.
func (j *joining) checkListen() error {
	if before, _ := readState(j.Dir, stateFile); before.Listen == j.state.Listen && !j.Foreground {
		return nil
	}
	listener, err := net.Listen("tcp", j.state.Listen.String())
	if err != nil {
		return errs.Unavailable.Errorf("%w", err).
			Hint("stop the agent or the program that has the port, or choose another with --listen")
	}
	return listener.Close()
}

// follow shows the bootstrap to its end. One that is too old to be kept has no states.
func (j *joining) follow(talk *talk, job *jobs.Job) error {
	progress := view.NewProgress(j.progress, "", view.EveryResult())
	defer progress.KeepReminding()()
	for {
		if job != nil {
			progress.Show(*job)
		}
		if job != nil && job.State.Ended() {
			break
		}
		reply, err := talk.next()
		if err != nil && job == nil && errors.Is(err, errCutOff) {
			break
		}
		if err != nil && job != nil {
			return errs.Unavailable.Errorf("the connection to dodo has ended").
				Hint("job %s goes on, and you can follow it with: ssh dodo job status %[1]s --follow", job.ID)
		}
		if job = reply.Job; err != nil {
			return err
		}
	}
	if job != nil && job.State != task.Done {
		return command.JobError(*job)
	}
	_, _ = fmt.Fprintf(j.out, "Cluster %s has joined.\n"+
		"Put an environment on it with: ssh dodo env create NAME --cluster %[1]s\n", j.state.Cluster)
	return nil
}

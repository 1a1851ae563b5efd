package certs

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/mholt/acmez/v3/acme"

	"dodo/store/util/errs"
)

// The kinds of challenge.
const (
	DNS01  = acme.ChallengeTypeDNS01
	HTTP01 = acme.ChallengeTypeHTTP01
)

// Prover shows a CA that dodo holds some names.
type Prover interface {
	// Challenge is the kind that it answers.
	Challenge() string
	// Present gets the TXT values of DNS-01 by name, and returns once the CA would see them.
	Present(ctx context.Context, values map[string][]string) error
	// Withdraw takes all of them away again.
	Withdraw() error
}

// OverHTTP answers HTTP-01, for which nothing needs to be put anywhere: see ACME.KeyAuthorization.
type OverHTTP struct{}

func (OverHTTP) Challenge() string                                  { return HTTP01 }
func (OverHTTP) Present(context.Context, map[string][]string) error { return nil }
func (OverHTTP) Withdraw() error                                    { return nil }

// CouldNotConnect reports whether an order has failed because the CA got no connection to the name.
func CouldNotConnect(err error) bool {
	problem, ok := errors.AsType[acme.Problem](err)
	return ok && problem.Type == acme.ProblemTypeConnection
}

// proof is an authorization that is not valid yet, with the challenge that dodo answers.
type proof struct {
	authorization acme.Authorization
	challenge     acme.Challenge
}

func (s caSession) neededProofs(ctx context.Context, order acme.Order, kind string) (proofs []proof, err error) {
	for _, url := range order.Authorizations {
		authz, err := s.client.GetAuthorization(ctx, s.account, url)
		if err != nil {
			return nil, err
		}
		if authz.Status == acme.StatusValid {
			continue
		}
		i := slices.IndexFunc(authz.Challenges, func(c acme.Challenge) bool { return c.Type == kind })
		if i < 0 {
			return nil, errs.Unavailable.
				Errorf("the CA offers no %s challenge for %s", strings.ToUpper(kind), authz.IdentifierValue())
		}
		proofs = append(proofs, proof{authz, authz.Challenges[i]})
	}
	return proofs, nil
}

func (s caSession) authorize(ctx context.Context, order acme.Order, prover Prover) error {
	proofs, err := s.neededProofs(ctx, order, prover.Challenge())
	if err != nil || len(proofs) == 0 {
		return err
	}
	return errors.Join(s.prove(ctx, proofs, prover), prover.Withdraw())
}

// prove presents all challenges at once, as a name and its wildcard share one TXT name, and has the CA look.
func (s caSession) prove(ctx context.Context, proofs []proof, prover Prover) error {
	values := map[string][]string{}
	for _, p := range proofs {
		name := p.challenge.DNS01TXTRecordName()
		values[name] = append(values[name], p.challenge.DNS01KeyAuthorization())
	}
	if err := prover.Present(ctx, values); err != nil {
		return err
	}
	for _, p := range proofs {
		if p.challenge.Status != acme.StatusPending {
			continue
		}
		if _, err := s.client.InitiateChallenge(ctx, s.account, p.challenge); err != nil {
			return err
		}
	}
	for _, p := range proofs {
		if _, err := s.client.PollAuthorization(ctx, s.account, p.authorization); err != nil {
			return err
		}
	}
	return nil
}

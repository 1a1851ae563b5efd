package domains

import (
	"errors"

	"dodo/apps/builtin/dns"
	"dodo/provision/target"
	"dodo/store"
	"dodo/store/repo"
	"dodo/store/util/errs"
	"dodo/store/util/yamldoc"
)

// ZonePath is the file in a repository that holds its user's own records.
const ZonePath = "dns.zone"

// Rules returns what a zone file for some domains must keep to.
func (s *Service) Rules(own []string) (dns.Rules, error) {
	foreign, err := s.Foreign(own)
	if err != nil {
		return dns.Rules{}, err
	}
	return dns.Rules{Domains: own, Foreign: dns.NewDomainSet(foreign)}, nil
}

// ReadZoneFile parses and checks a tree's zone file, which may be missing. accepted means that it is from an earlier
// commit, and so is not held to rules that it may predate.
func (s *Service) ReadZoneFile(at target.Target, tree *repo.Tree, accepted bool) (file *dns.File, err error) {
	var data []byte
	if tree.Has(ZonePath) {
		data, err = tree.Read(ZonePath)
		if err != nil {
			return nil, err
		}
	}
	served, _, err := store.Records.Read(s.Store, at.Repository())
	if err != nil {
		return nil, err
	}
	rules, err := s.Rules(s.zonesOf(at))
	if err != nil {
		return nil, err
	}
	parse := dns.ParseFile
	if accepted {
		parse = dns.ParseAccepted
	}
	file, err = parse(rules.Domains, data, served)
	if err != nil {
		return nil, inZoneFile(err)
	}
	if err := rules.Check(file); err != nil {
		return nil, inZoneFile(err)
	}
	return file, nil
}

// CheckZoneFile is ReadZoneFile for a change. It keeps the base domain's records out of the infra repository while an
// environment holds that domain.
func (s *Service) CheckZoneFile(at target.Target, tree *repo.Tree, accepted bool) (*dns.File, error) {
	file, err := s.ReadZoneFile(at, tree, accepted)
	if err != nil || !at.Ref().IsInfra() || len(file.Records()) == 0 {
		return file, err
	}
	err = s.Store.View(func(tx *store.Tx) error {
		env, held := store.EnvOfDomain(tx, s.Base)
		if !held {
			return nil
		}
		cause := errs.Conflict.Errorf("the environment %s holds the base domain", env.Name)
		return yamldoc.InFile(ZonePath, cause.Hint("put these records there"))
	})
	if err != nil {
		return nil, err
	}
	return file, nil
}

// inZoneFile gives each mistake the name of the file.
func inZoneFile(err error) error {
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		var placed []error
		for _, one := range joined.Unwrap() {
			placed = append(placed, inZoneFile(one))
		}
		return errors.Join(placed...)
	}
	if at, ok := errors.AsType[*dns.LineError](err); ok {
		return &yamldoc.Error{File: ZonePath, Line: at.Line, Cause: at.Cause, Hint: errs.HintOf(at)}
	}
	return err
}

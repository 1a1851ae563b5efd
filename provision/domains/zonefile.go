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

// ReadZoneFile parses a tree's zone file, which may be missing, for an edit.
func (s *Service) ReadZoneFile(at target.Target, tree *repo.Tree) (*dns.File, error) {
	file, err := s.parseZoneFile(at, tree, true)
	return file, inZoneFile(err)
}

func (s *Service) parseZoneFile(at target.Target, tree *repo.Tree, accepted bool) (_ *dns.File, err error) {
	var data []byte
	if tree.Has(ZonePath) {
		data, err = tree.Read(ZonePath)
		if err != nil {
			return nil, err
		}
	}
	zones := s.zonesOf(at)
	if file := s.written.find(keyOf(zones, data)); file != nil {
		return file, nil
	}
	served, _, err := store.Records.Read(s.Store, at.Repository())
	if err != nil {
		return nil, err
	}
	if accepted {
		return dns.ParseAccepted(zones, data, served)
	}
	return dns.ParseFile(zones, data, served)
}

// WriteZoneFile puts a file from ReadZoneFile back into a tree.
func (s *Service) WriteZoneFile(at target.Target, tree *repo.Tree, file *dns.File) {
	data := file.Bytes()
	tree.Write(ZonePath, data)
	// One that has grown too large is for the parser to refuse.
	if len(data) <= dns.MaxFile {
		s.written.keep(keyOf(s.zonesOf(at), data), file)
	}
}

// CheckZoneFile parses and checks the zone file of a change. accepted means that it is from an earlier commit, and so
// is not held to a spelling that it may predate. The base domain's records stay out of the infra repository while an
// environment holds that domain.
func (s *Service) CheckZoneFile(at target.Target, tree *repo.Tree, accepted bool) (*dns.File, error) {
	rules, err := s.Rules(s.zonesOf(at))
	if err != nil {
		return nil, err
	}
	file, err := s.parseZoneFile(at, tree, accepted)
	if err != nil {
		return nil, inZoneFile(err)
	}
	if err := rules.Check(file); err != nil {
		return nil, inZoneFile(err)
	}
	if !at.Ref().IsInfra() || len(file.Records()) == 0 {
		return file, nil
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

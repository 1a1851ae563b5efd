package authz

import (
	"slices"
	"time"

	"dodo/store"
)

// AuditFilter narrows the audit log. Zero fields let everything through.
type AuditFilter struct {
	Env, User    string
	Since, Until time.Time
	Limit        int
}

func (f AuditFilter) matches(e store.AuditEntry) bool {
	return (f.Env == "" || e.Env == f.Env) &&
		(f.User == "" || e.User == f.User) &&
		(f.Until.IsZero() || e.Time.Before(f.Until))
}

// AuditLog returns the latest entries that match, oldest first. Server admins see all; others see their own, and
// those of the environments that they administer.
func (s *Service) AuditLog(a *Actor, f AuditFilter) (list []store.AuditEntry, err error) {
	err = s.Store.View(func(tx *store.Tx) error {
		administered := map[string]bool{}
		for _, name := range store.GrantedEnvs(tx, a.User(tx).Name) {
			env, _ := store.Envs.Get(tx, name)
			administered[env.ID] = a.Role(tx, name) == store.Admin
		}
		// A server admin may also ask about an environment that is gone.
		if f.Env != "" && !a.user.Admin {
			if _, err := a.EnvIn(tx, f.Env, store.Admin); err != nil {
				return err
			}
		}
		for _, e := range store.Audit.Backward(tx, "") {
			if e.Time.Before(f.Since) || len(list) == f.Limit {
				break
			}
			if visible := a.user.Admin || administered[e.EnvID] || a.Did(e.User, e.Time); visible && f.matches(e) {
				e.EnvID = "" // it would tell whether an environment exists
				list = append(list, e)
			}
		}
		return nil
	})
	slices.Reverse(list)
	return list, err
}

package appedit

import (
	"cmp"
	"strings"

	"dodo/apps"
	"dodo/store"
)

func (e *Editor) setSignIn(s Settings) error {
	if s.OIDC != nil {
		// An empty list is kept, as it turns off a client that the chart has.
		callbacks := withoutNone(s.OIDC)
		e.OIDC = &callbacks
		if err := e.Doc.Set([]string{"oidc"}, callbacks); err != nil {
			return err
		}
	}
	if err := e.setList("authExempt", s.AuthExempt); err != nil {
		return err
	}
	groups, mode := e.groupsAndAuth(s)
	if err := e.setList("groups", groups); err != nil {
		return err
	}
	if mode == "" {
		return nil
	}
	return e.Doc.Set([]string{"auth"}, mode)
}

// groupsAndAuth returns what to set. In an app with no client of its own, groups come and go with the gate.
func (e *Editor) groupsAndAuth(s Settings) (groups []string, mode string) {
	needsGate := len(e.CallbacksWith(e.Chart)) == 0 && len(e.WebsitesWith(e.Chart)) > 0
	isOff := cmp.Or(e.Auth, e.Chart.Auth, apps.AuthOff) == apps.AuthOff
	switch {
	case needsGate && s.Groups == nil && s.Auth == apps.AuthOff:
		if len(e.Groups) > 0 {
			e.draft.Notef("With sign-in off, %s is not limited to these groups: %s.",
				e.Name, strings.Join(e.Groups, ", "))
		}
		return []string{None}, s.Auth
	case needsGate && isOff && len(withoutNone(s.Groups)) > 0:
		return s.Groups, cmp.Or(s.Auth, string(store.AuthRequired))
	}
	return s.Groups, s.Auth
}

package appspec

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"strings"

	"dodo/apps"
	"dodo/provision/target"
	"dodo/store"
	"dodo/store/util/errs"
)

// completeSleep refuses an app that nothing would wake.
func (a *App) completeSleep() (err error) {
	a.Revision.SleepAfter, err = apps.ParseSleep(a.SleepAfter)
	switch {
	case err != nil || a.Revision.SleepAfter == 0:
	case len(a.Sites) == 0:
		err = errs.Invalid.Errorf("only a request to a website wakes an app, and this one has none").
			Hint("add one with --expose, or use --sleep-after off")
	case len(a.Published) > 0:
		err = errs.Invalid.Errorf("an app with a published port cannot sleep, as that port would not wake it").
			Hint("use --publish none, or --sleep-after off")
	}
	if err != nil {
		return a.Doc.Wrap([]string{"sleepAfter"}, err)
	}
	return nil
}

func (l *Loader) wakeKey() ([]byte, error) {
	return l.Store.SecretOnce("wake-key", func() ([]byte, error) { return []byte(rand.Text()), nil })
}

// findSleep also diverts a stopped app, so that its visitors get a page which says so.
func (l *Loader) findSleep(a *App) (err error) {
	if a.Revision.SleepAfter == 0 && (!a.Revision.Stopped || len(a.Sites) == 0) {
		return nil
	}
	record, _, err := store.Apps.Read(l.Store, a.Ref().Key())
	if err != nil {
		return err
	}
	a.Diverted = record.Diverted || a.Revision.Stopped
	a.wakeKey, err = l.wakeKey()
	return err
}

// Sleeper is the port of an app that a diverted request is for.
type Sleeper struct {
	target.EnvRef
	App, Service, Port string
}

// token is signed, as whoever can name an app here gets past its sign-in.
func (s Sleeper) token(key []byte) string {
	named := strings.Join([]string{s.Env, s.ID, s.App, s.Service, s.Port}, "/")
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte(named))
	return fmt.Sprintf("%s/%x", named, mac.Sum(nil))
}

// wakeToken returns the value of store.WakeHeader for one of the app's websites, if the app may sleep.
func (a *App) wakeToken(site store.Site) string {
	if a.wakeKey == nil {
		return ""
	}
	return Sleeper{a.Target.Ref().EnvRef, a.Name, site.Service, site.Port}.token(a.wakeKey)
}

// SleeperOf checks the value of store.WakeHeader.
func (l *Loader) SleeperOf(token string) (s Sleeper, ok bool) {
	parts := strings.Split(token, "/")
	key, err := l.wakeKey()
	if err != nil || len(parts) != 6 {
		return s, false
	}
	s = Sleeper{target.EnvRef{Env: parts[0], ID: parts[1]}, parts[2], parts[3], parts[4]}
	return s, hmac.Equal([]byte(token), []byte(s.token(key)))
}

package auth

import (
	"context"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"dodo/store"
)

const (
	sessionLife = 30 * 24 * time.Hour
	// maxSessions is per member; the oldest gives way. The same holds for tokens.
	maxSessions = 100

	// No other host can set or read a cookie with this prefix, not even a sibling.
	hostCookie    = "__Host-dodo"
	domainCookie  = "__Secure-dodo"
	sessionCookie = hostCookie
	// lastCookie outlives the session, as an app's own session may.
	lastCookie = hostCookie + "_last"
	lastLife   = 400 * 24 * time.Hour
)

// Visitor is a member who is signed in.
type Visitor struct {
	Identity
	// Session is the key of their session, which does not open it.
	Session      string
	Since, Until time.Time
}

// Resume returns whose session a key names, while that and the member last.
func Resume(tx *store.Tx, env store.Env, key string) (Visitor, bool) {
	session, ok := store.Sessions.Get(tx, env.Key(key))
	if !ok || isPast(session.Expires) {
		return Visitor{}, false
	}
	who, ok := Identify(tx, env, session.Member)
	if !ok {
		return Visitor{}, false
	}
	return Visitor{who, key, session.Started, session.Expires}, true
}

func sessionToken(r *http.Request) string {
	cookie, err := r.Cookie(sessionCookie)
	if err != nil {
		return ""
	}
	return cookie.Value
}

// Visitor returns who is signed in at the portal, if anybody is.
func (s *Service) Visitor(env store.Env, r *http.Request) (Visitor, bool) {
	return s.resume(env, digest(sessionToken(r)))
}

func (s *Service) resume(env store.Env, key string) (v Visitor, ok bool) {
	err := s.store.View(func(tx *store.Tx) error {
		v, ok = Resume(tx, env, key)
		return nil
	})
	return v, ok && err == nil
}

// FormToken is what only the session's own pages know.
func FormToken(r *http.Request) string { return mac([]byte(sessionToken(r)), "form") }

// HasFormToken reports whether a form has come from one of those pages.
func HasFormToken(r *http.Request) bool { return equal(r.PostFormValue("csrf"), FormToken(r)) }

// CheckPassword returns the member with a name or address, if the password is theirs.
func (s *Service) CheckPassword(
	ctx context.Context, env store.Env, name, password, from string,
) (member store.Member, err error) {
	name = strings.ToLower(strings.TrimSpace(name))
	refund, err := s.guesses.spend(env, name, from)
	if err != nil {
		return member, err
	}
	err = s.store.View(func(tx *store.Tx) error {
		member, _ = memberWhere(tx, env, func(m store.Member) bool {
			return m.Name == name || name != "" && strings.EqualFold(m.Email, name)
		})
		return nil
	})
	if err != nil {
		return member, err
	}
	if err := s.hasher.verify(ctx, password, member.Password); err != nil {
		return member, err
	}
	refund()
	return member, nil
}

// SignIn starts a session for a member as they were when they proved themselves,
// and gives it to the browser once tx is committed. A browser has one session at a time, so that
// signing out ends all that came from it: the one before is ended, and passes on its tokens if it was the member's own.
func SignIn(tx *store.Tx, w http.ResponseWriter, r *http.Request, env store.Env, member store.Member) (Visitor, error) {
	if now, ok := store.Members.Get(tx, env.Key(member.ID)); !ok || now.Password != member.Password {
		return Visitor{}, ErrWrongPassword
	}
	token := newToken()
	if held, ok := Resume(tx, env, digest(sessionToken(r))); ok {
		if held.ID == member.ID {
			passOnTokens(tx, env, held.Session, digest(token))
		}
		endSession(tx, env, held.Session)
	}
	makeRoom(tx, store.Sessions, env, member.ID, func(s store.Session) store.Session { return s })
	now := time.Now().UTC()
	session := store.Session{Member: member.ID, Started: now, Expires: now.Add(sessionLife)}
	store.Sessions.Put(tx, env.Key(digest(token)), session)
	tx.AfterCommit(func() {
		http.SetCookie(w, cookie(sessionCookie, token, sessionLife))
		http.SetCookie(w, cookie(lastCookie, member.ID, lastLife))
		http.SetCookie(w, hintCookie(env, newToken()[:8], sessionLife))
	})
	return Visitor{identityOf(tx, env, member), digest(token), now, session.Expires}, nil
}

func passOnTokens(tx *store.Tx, env store.Env, from, to string) {
	for key, token := range maps.Collect(store.Tokens.Scan(tx, env.Key(""))) {
		if token.From == from {
			token.From = to
			store.Tokens.Put(tx, key, token)
		}
	}
}

func makeRoom[T any](tx *store.Tx, table store.Table[T], env store.Env, member string, session func(T) store.Session) {
	var ends []time.Time
	for _, v := range table.Scan(tx, env.Key("")) {
		if session(v).Member == member {
			ends = append(ends, session(v).Expires)
		}
	}
	if len(ends) >= maxSessions {
		first := slices.MinFunc(ends, time.Time.Compare)
		table.DeleteWhere(tx, env.Key(""), func(v T) bool {
			return session(v).Member == member && session(v).Expires.Equal(first)
		})
	}
}

// endSession also ends the app cookies and tokens that came from it.
func endSession(tx *store.Tx, env store.Env, session string) {
	store.Sessions.Delete(tx, env.Key(session))
	store.Tokens.DeleteWhere(tx, env.Key(""), func(t store.Token) bool { return t.From == session })
}

// SetPassword stores a hash, and ends all the member's links and sessions, but for the session to keep.
func SetPassword(tx *store.Tx, env store.Env, member store.Member, hash, keep string) {
	store.Members.Edit(tx, env.Key(member.ID), func(m *store.Member) { m.Password = hash })
	lockOut(tx, env, member, keep)
}

// lockOut ends every way into a member's account but their password, and the session to keep.
func lockOut(tx *store.Tx, env store.Env, member store.Member, keep string) {
	kept, isKept := store.Sessions.Get(tx, env.Key(keep))
	store.Links.DeleteWhere(tx, env.Key(""), func(l store.Link) bool { return isFor(l, member) })
	store.Sessions.DeleteWhere(tx, env.Key(""), func(s store.Session) bool { return s.Member == member.ID })
	store.Tokens.DeleteWhere(tx, env.Key(""), func(t store.Token) bool {
		return t.Member == member.ID && t.From != keep
	})
	if isKept {
		store.Sessions.Put(tx, env.Key(keep), kept)
	}
}

func cookie(name, value string, life time.Duration) *http.Cookie {
	return &http.Cookie{
		Name: name, Value: value, Path: "/", MaxAge: int(life.Seconds()),
		Secure: true, HttpOnly: true, SameSite: http.SameSiteLaxMode,
	}
}

// hintCookie opens nothing. It tells the gate of an app whose sign-in is optional
// that the portal is worth asking, which spares anonymous visitors the detour.
func hintCookie(env store.Env, value string, life time.Duration) *http.Cookie {
	c := cookie(domainCookie+"_hint_"+env.ID, value, life)
	c.Domain = env.Domain
	return c
}

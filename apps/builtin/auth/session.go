package auth

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"dodo/store"
	"dodo/store/util/text"
)

const (
	sessionLife = 30 * 24 * time.Hour
	// unfinishedLife leaves time to install an authenticator app.
	unfinishedLife = time.Hour
	// freshLife is how long after a sign-in the ways to sign in can be changed.
	freshLife = 15 * time.Minute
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
	// Verified means that they have shown more than a password.
	Verified bool
}

// IsFresh reports whether the member has signed in a moment ago, so that it is not somebody else at their screen.
func (v Visitor) IsFresh() bool { return time.Since(v.Since) < freshLife }

// Resume returns whose session a key names, while that and the member last.
func Resume(tx *store.Tx, env store.Env, key string) (Visitor, bool) {
	who, isFinished := readSession(tx, env, key)
	if !isFinished {
		return Visitor{}, false
	}
	return who, true
}

// ResumeUnfinished is Resume for a session that opens nothing until its member shows a second factor.
func ResumeUnfinished(tx *store.Tx, env store.Env, key string) (Visitor, bool) {
	who, isFinished := readSession(tx, env, key)
	// One that began before a factor was required may be weeks old, and must not be enough to choose that factor.
	if isFinished || time.Since(who.Since) > unfinishedLife {
		return Visitor{}, false
	}
	return who, true
}

// readSession returns nobody for a session that has ended.
func readSession(tx *store.Tx, env store.Env, key string) (_ Visitor, isFinished bool) {
	session, ok := store.Sessions.Get(tx, env.Key(key))
	if !ok || isPast(session.Expires) {
		return Visitor{}, false
	}
	who, ok := Identify(tx, env, session.Member)
	if !ok {
		return Visitor{}, false
	}
	return Visitor{who, key, session.Started, session.Expires, session.Verified}, finished(tx, env, session)
}

func finished(tx *store.Tx, env store.Env, session store.Session) bool {
	return session.Verified || !session.Unfinished && !NeedsSecondFactor(tx, env)
}

// SessionKey names the session of a request's cookie.
func SessionKey(r *http.Request) string { return digest(sessionToken(r)) }

func sessionToken(r *http.Request) string {
	cookie, err := r.Cookie(sessionCookie)
	if err != nil {
		return ""
	}
	return cookie.Value
}

// Visitor returns who is signed in at the portal, if anybody is.
func (s *Service) Visitor(env store.Env, r *http.Request) (Visitor, bool) {
	return s.resume(env, SessionKey(r))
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
	refund, err := s.guesses.spend(passwordLimits(env, name, from))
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

// Proof is how a member has proved themselves, and from where.
type Proof struct {
	// Member is as they were then.
	Member store.Member
	// Verified means that they have shown a second factor, a passkey or an SSH key.
	Verified bool
	From     string
	// Since, if it is set, is that of the session which this one only replaces. It is then no fresher than that was.
	Since time.Time
}

// SignIn starts a session, and gives it to the browser once tx is committed. It is unfinished if a second factor is
// still needed. A browser has one session at a time, so that signing out ends all that came from it: the one before is
// ended, and passes on its tokens if it was the member's own.
func SignIn(tx *store.Tx, w http.ResponseWriter, r *http.Request, env store.Env, proof Proof) (Visitor, error) {
	member := proof.Member
	if now, ok := store.Members.Get(tx, env.Key(member.ID)); !ok || now.Password != member.Password {
		return Visitor{}, ErrWrongPassword
	}
	token := newToken()
	if held, _ := readSession(tx, env, SessionKey(r)); held.ID != "" {
		if held.ID == member.ID {
			passOnTokens(tx, env, held.Session, digest(token))
		}
		EndSession(tx, env, held.Session)
	}
	makeRoom(tx, store.Sessions, env, member.ID, func(s store.Session) store.Session { return s })
	now := time.Now().UTC()
	session := store.Session{
		Member: member.ID, Started: cmp.Or(proof.Since, now), Expires: now.Add(sessionLife),
		UserAgent: text.Shorten(r.UserAgent(), 300), Address: proof.From, Verified: proof.Verified,
	}
	if !proof.Verified && (FactorsOf(tx, env, member.ID).Any() || NeedsSecondFactor(tx, env)) {
		session.Unfinished, session.Expires = true, now.Add(unfinishedLife)
	}
	store.Sessions.Put(tx, env.Key(digest(token)), session)
	tx.AfterCommit(func() {
		http.SetCookie(w, cookie(sessionCookie, token, sessionLife))
		http.SetCookie(w, cookie(lastCookie, member.ID, lastLife))
		http.SetCookie(w, hintCookie(env, newToken()[:8], sessionLife))
	})
	return Visitor{identityOf(tx, env, member), digest(token), session.Started, session.Expires, session.Verified}, nil
}

// OpenSession is one of a member's. Its Key does not open it.
type OpenSession struct {
	store.Session
	Key string
}

// Sessions lists a member's, the newest first.
func Sessions(tx *store.Tx, env store.Env, member string) (list []OpenSession) {
	for key, session := range store.Sessions.Scan(tx, env.Key("")) {
		if session.Member == member && !isPast(session.Expires) && finished(tx, env, session) {
			list = append(list, OpenSession{session, strings.TrimPrefix(key, env.Key(""))})
		}
	}
	slices.SortFunc(list, func(a, b OpenSession) int { return b.Started.Compare(a.Started) })
	return list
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

// EndSession also ends the app cookies and tokens that came from it.
func EndSession(tx *store.Tx, env store.Env, session string) {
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

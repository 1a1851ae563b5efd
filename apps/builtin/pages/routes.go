package pages

import (
	"net/http"

	"dodo/apps/builtin/auth"
)

// router says who may ask for each page.
type router struct{ *http.ServeMux }

func routes() http.Handler {
	r := router{http.NewServeMux()}
	r.Handle("GET /static/{file}", assets)
	r.open("/", (*visit).notFound)
	r.open("GET /ca.crt", (*visit).downloadCA)
	r.signInRoutes()
	r.accountRoutes()
	r.appRoutes()
	r.peopleRoutes()
	// This also covers the forms that come before a session, and refuses sibling domains.
	return http.NewCrossOriginProtection().Handler(r)
}

func (r router) open(pattern string, page func(*visit)) {
	r.HandleFunc(pattern, func(_ http.ResponseWriter, r *http.Request) {
		v := r.Context().Value(visitKey{}).(*visit)
		v.r = r
		if r.Method == http.MethodPost {
			v.once(page)
		} else {
			page(v)
		}
	})
}

// members is for pages that need a session. Their operations check any further right.
func (r router) members(pattern string, page func(*visit)) {
	r.open(pattern, func(v *visit) { v.asMember(page) })
}

// form is a member's page, and what its form does.
func (r router) form(path string, page, submit func(*visit)) {
	r.members("GET "+path, page)
	r.members("POST "+path, submit)
}

func (r router) signInRoutes() {
	r.open("GET "+auth.SignInPath, (*visit).signInPage)
	r.open("POST "+auth.SignInPath, (*visit).signIn)
	r.open("GET /passkey", (*visit).passkeyChallenge)
	r.open("POST /passkey", (*visit).signInWithPasskey)
	r.open("GET "+verifyPath, (*visit).verifyPage)
	r.open("POST "+verifyPath, (*visit).verifyCode)
	for _, path := range []string{"/welcome/{token}", "/login/{token}"} {
		r.open("GET "+path, (*visit).linkPage)
		r.open("POST "+path, (*visit).useLink)
	}
	r.open("GET "+auth.EnterPath, (*visit).enter)
	r.open("GET "+auth.ExpiredPath, (*visit).cookiesBlocked)
	r.open("GET /oidc/", (*visit).signInLapsed)
	r.members("GET "+auth.DeniedPath, (*visit).deniedPage)
	r.members("GET "+auth.LogoutPath, (*visit).signOutPage)
	r.open("POST "+auth.LogoutPath, (*visit).signOut)
	r.open("GET "+auth.SignedOutPath, (*visit).signedOutPage)
}

func (r router) accountRoutes() {
	r.form("/account", (*visit).accountPage, (*visit).changePassword)
	r.members("POST /account/sessions", (*visit).endSessions)
	for pattern, page := range map[string]func(*visit){
		"GET /account/passkey": (*visit).newPasskeyPage, "POST /account/passkey": (*visit).addPasskey,
		"GET /account/passkey/challenge": (*visit).newPasskeyChallenge,
		"GET /account/authenticator":     (*visit).newTOTPPage, "POST /account/authenticator": (*visit).addTOTP,
	} {
		r.open(pattern, func(v *visit) { v.asEnrolling(page) })
	}
	r.form("/account/passkey/{id}/remove", fresh((*visit).askToRemovePasskey), fresh((*visit).removePasskey))
	r.form("/account/authenticator/remove", fresh((*visit).askToRemoveTOTP), fresh((*visit).removeTOTP))
	r.form("/account/recovery", fresh((*visit).askToRenewCodes), fresh((*visit).renewCodes))
	r.form("/devices", (*visit).devicesPage, (*visit).addDevice)
	r.form("/devices/{name}/remove", (*visit).askToRemoveDevice, (*visit).removeDevice)
}

func (r router) appRoutes() {
	r.members("GET /{$}", (*visit).launcher)
	r.members("GET /live", (*visit).liveLauncher)
	r.members("GET /open/{app}", (*visit).openPrivateApp)
	r.members("GET /catalog", (*visit).catalogPage)
	r.form("/catalog/{source}", (*visit).formPage, (*visit).submitForm)
	r.form("/compose", (*visit).composePage, (*visit).submitCompose)
	r.form("/kept/{app}/purge", (*visit).askToPurge, (*visit).purge)

	r.form("/apps/{app}", (*visit).formPage, (*visit).submitForm)
	r.form("/apps/{app}/compose", (*visit).composePage, (*visit).submitCompose)
	r.members("GET /apps/{app}/live", (*visit).liveApp)
	r.members("GET /apps/{app}/usage/live", (*visit).liveUsage)
	r.members("POST /apps/{app}/credentials", (*visit).showCredential)
	for _, action := range []Action{Start, Stop, Restart, Update, Discard, BackUp} {
		r.members("POST /apps/{app}/"+string(action), func(v *visit) { v.act(action) })
	}
	r.form("/apps/{app}/remove", (*visit).removePage, (*visit).removeApp)
	r.members("GET /apps/{app}/logs", (*visit).logsPage)
	r.members("GET /apps/{app}/releases", (*visit).releasesPage)
	r.form("/apps/{app}/releases/{revision}", (*visit).askToRollBack, (*visit).rollBack)
	r.members("GET /apps/{app}/backups", (*visit).backupsPage)
	r.form("/apps/{app}/backups/{target}/{id}", (*visit).restorePage, (*visit).restore)

	r.members("GET /jobs/{id}", (*visit).jobPage)
	r.members("GET /jobs/{id}/live", (*visit).liveJob)
	r.members("POST /jobs/{id}/retry", (*visit).retryJob)
	r.members("POST /jobs/{id}/cancel", (*visit).cancelJob)
}

func (r router) peopleRoutes() {
	r.form("/members", (*visit).membersPage, (*visit).invite)
	r.form("/members/{name}", (*visit).memberPage, (*visit).setGroups)
	r.members("POST /members/{name}/reset", (*visit).resetMember)
	r.form("/members/{name}/remove", (*visit).askToRemoveMember, (*visit).removeMember)
	r.members("POST /links/{id}/withdraw", (*visit).withdrawLink)
	r.members("POST /groups", (*visit).createGroup)
	r.form("/groups/{name}/remove", (*visit).askToRemoveGroup, (*visit).removeGroup)
	r.members("POST /second-factor", (*visit).requireSecondFactor)
}

package pages

import (
	"net/http"

	"dodo/apps/builtin/auth"
)

// Each part of the portal has a type, whose methods are its pages.
type (
	signInPages  struct{ *visit }
	accountPages struct{ *visit }
	appPages     struct{ *visit }
	peoplePages  struct{ *visit }
)

func routes() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /static/{file}", assets)
	signInRoutes(router[signInPages]{mux})
	accountRoutes(router[accountPages]{mux})
	appRoutes(router[appPages]{mux})
	peopleRoutes(router[peoplePages]{mux})
	// This also covers the forms that come before a session, and refuses sibling domains.
	return http.NewCrossOriginProtection().Handler(mux)
}

// router says who may ask for each page of one part.
type router[Part ~struct{ *visit }] struct{ mux *http.ServeMux }

func (r router[Part]) handle(pattern string, page func(*visit)) {
	r.mux.HandleFunc(pattern, func(_ http.ResponseWriter, r *http.Request) {
		v := r.Context().Value(visitKey{}).(*visit)
		v.r = r
		if r.Method == http.MethodPost {
			v.once(page)
		} else {
			page(v)
		}
	})
}

// open is for pages that need no session.
func (r router[Part]) open(pattern string, page func(Part)) {
	r.handle(pattern, func(v *visit) { page(Part{v}) })
}

// members is for pages that need one. Their operations check any further right.
func (r router[Part]) members(pattern string, page func(Part)) {
	r.handle(pattern, func(v *visit) { v.asMember(func() { page(Part{v}) }) })
}

// form is a member's page, and what its form does.
func (r router[Part]) form(path string, page, submit func(Part)) {
	r.members("GET "+path, page)
	r.members("POST "+path, submit)
}

func signInRoutes(r router[signInPages]) {
	r.open("/", signInPages.notFound)
	r.open("GET "+auth.SignInPath, signInPages.signInPage)
	r.open("POST "+auth.SignInPath, signInPages.signIn)
	r.open("GET /passkey", signInPages.passkeyChallenge)
	r.open("POST /passkey", signInPages.signInWithPasskey)
	r.open("GET "+verifyPath, signInPages.verifyPage)
	r.open("POST "+verifyPath, signInPages.verifyCode)
	for _, path := range []string{"/welcome/{token}", "/login/{token}"} {
		r.open("GET "+path, signInPages.linkPage)
		r.open("POST "+path, signInPages.useLink)
	}
	r.open("GET "+auth.EnterPath, signInPages.enter)
	r.open("GET "+auth.ExpiredPath, signInPages.cookiesBlocked)
	r.open("GET /oidc/", signInPages.signInLapsed)
	r.members("GET "+auth.DeniedPath, signInPages.deniedPage)
	r.members("GET "+auth.LogoutPath, signInPages.signOutPage)
	r.open("POST "+auth.LogoutPath, signInPages.signOut)
	r.open("GET "+auth.SignedOutPath, signInPages.signedOutPage)
}

func accountRoutes(r router[accountPages]) {
	r.open("GET /ca.crt", accountPages.downloadCA)
	r.form("/account", accountPages.accountPage, accountPages.changePassword)
	r.members("POST /account/sessions", accountPages.endSessions)
	r.open("GET /account/passkey", enrolling(accountPages.newPasskeyPage))
	r.open("POST /account/passkey", enrolling(accountPages.addPasskey))
	r.open("GET /account/passkey/challenge", enrolling(accountPages.newPasskeyChallenge))
	r.open("GET /account/authenticator", enrolling(accountPages.newTOTPPage))
	r.open("POST /account/authenticator", enrolling(accountPages.addTOTP))
	r.form("/account/passkey/{id}/remove", fresh(accountPages.askToRemovePasskey), fresh(accountPages.removePasskey))
	r.form("/account/authenticator/remove", fresh(accountPages.askToRemoveTOTP), fresh(accountPages.removeTOTP))
	r.form("/account/recovery", fresh(accountPages.askToRenewCodes), fresh(accountPages.renewCodes))
	r.form("/devices", accountPages.devicesPage, accountPages.addDevice)
	r.form("/devices/{name}/remove", accountPages.askToRemoveDevice, accountPages.removeDevice)
}

func appRoutes(r router[appPages]) {
	r.members("GET /{$}", appPages.launcher)
	r.members("GET /live", appPages.liveLauncher)
	r.members("GET /open/{app}", appPages.openPrivateApp)
	r.members("GET /catalog", appPages.catalogPage)
	r.form("/catalog/{source}", appPages.formPage, appPages.submitForm)
	r.form("/compose", appPages.composePage, appPages.submitCompose)
	r.form("/kept/{app}/purge", appPages.askToPurge, appPages.purge)

	r.form("/apps/{app}", appPages.formPage, appPages.submitForm)
	r.form("/apps/{app}/compose", appPages.composePage, appPages.submitCompose)
	r.members("GET /apps/{app}/live", appPages.liveApp)
	r.members("GET /apps/{app}/usage/live", appPages.liveUsage)
	r.members("POST /apps/{app}/credentials", appPages.showCredential)
	for _, action := range []Action{Start, Stop, Restart, Update, Discard, BackUp} {
		r.members("POST /apps/{app}/"+string(action), func(v appPages) { v.act(action) })
	}
	r.form("/apps/{app}/remove", appPages.removePage, appPages.removeApp)
	r.members("GET /apps/{app}/logs", appPages.logsPage)
	r.members("GET /apps/{app}/releases", appPages.releasesPage)
	r.form("/apps/{app}/releases/{revision}", appPages.askToRollBack, appPages.rollBack)
	r.members("GET /apps/{app}/backups", appPages.backupsPage)
	r.form("/apps/{app}/backups/{target}/{id}", appPages.restorePage, appPages.restore)

	r.members("GET /jobs/{id}", appPages.jobPage)
	r.members("GET /jobs/{id}/live", appPages.liveJob)
	r.members("POST /jobs/{id}/retry", appPages.retryJob)
	r.members("POST /jobs/{id}/cancel", appPages.cancelJob)
}

func peopleRoutes(r router[peoplePages]) {
	r.form("/members", peoplePages.membersPage, peoplePages.invite)
	r.form("/members/{name}", peoplePages.memberPage, peoplePages.setGroups)
	r.members("POST /members/{name}/reset", peoplePages.resetMember)
	r.form("/members/{name}/remove", peoplePages.askToRemoveMember, peoplePages.removeMember)
	r.members("POST /links/{id}/withdraw", peoplePages.withdrawLink)
	r.members("POST /groups", peoplePages.createGroup)
	r.form("/groups/{name}/remove", peoplePages.askToRemoveGroup, peoplePages.removeGroup)
	r.members("POST /second-factor", peoplePages.requireSecondFactor)
}

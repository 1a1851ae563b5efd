package apps

// Definition is dodo.yaml, the few lines that make a chart an app.
type Definition struct {
	Websites []Website   `yaml:"websites"`
	Ports    []Published `yaml:"ports"`
	// Auth is the default of an app with no login of its own.
	Auth string `yaml:"auth"`
	// OIDC are the callback paths of an app that speaks OpenID Connect.
	OIDC []string `yaml:"oidc"`
	// Sessions says how those end that such an app keeps itself.
	Sessions struct {
		// SignIn is a path that begins single sign-on at once. The portal's tile leads there.
		SignIn string `yaml:"signIn"`
		// SignOut is a path at which a POST ends the browser's session.
		SignOut string `yaml:"signOut"`
		// EndOnRestart means that a restart ends them all.
		EndOnRestart bool `yaml:"endOnRestart"`
	} `yaml:"sessions"`
	// Generate says which values are secrets for dodo to make: password or ssh-key, by key.
	Generate map[string]string `yaml:"generate"`
	// Needs is what the cluster must offer: storage or, for an infrastructure app, other such apps.
	Needs    []string  `yaml:"needs"`
	Gives    []string  `yaml:"gives"`
	Upstream *Upstream `yaml:"upstream"`
	// Link is set for a server in which other apps can have a database.
	Link *Link `yaml:"link"`
	// Backup is set for an app that can dump its data while it runs.
	Backup Hook `yaml:"backup"`
	Data   struct {
		// Format changes when a version cannot read the volumes of the one before.
		Format string `yaml:"format"`
		// Upgrade says what to do then. $ENV and $APP are filled in.
		Upgrade string `yaml:"upgrade"`
		// Fixed are the values that the first start writes into the data, by key,
		// each with what to do in place of changing it.
		Fixed map[string]string `yaml:"fixed"`
	} `yaml:"data"`
}

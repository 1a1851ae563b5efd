package store

// What the ingress and dodo say to each other.
const (
	// KeyHeader carries the cluster's credential, and AppHeader the app that a request is for.
	KeyHeader = "X-Dodo-Ingress"
	AppHeader = "X-Dodo-App"
	// WakeHeader is on the requests for an app that sleeps. It names the app and its port, and is signed.
	WakeHeader = "X-Dodo-Wake"
	// ProbePath is answered by dodo itself, with ProbeHeader, wherever the ingress asks it.
	ProbePath   = "/.dodo/probe"
	ProbeHeader = "X-Dodo-Probe"
	// VisitorHeader is in that answer too, with the address that the ingress has given for the visitor.
	VisitorHeader = "X-Dodo-Visitor"
	// ChallengePath is where a CA looks for the answer to an HTTP-01 challenge.
	ChallengePath = "/.well-known/acme-challenge/"
	// ReplacedHeaders are those that an app gets from dodo and never from a visitor,
	// in all the spellings that some framework reads alike.
	ReplacedHeaders = `(?i)^(cookie|x.dodo..*|` +
		`(remote|x.forwarded|x.auth.request|x.webauth).(user|email|name|groups|preferred.username))$`
)

// WebhookPath, with an app's name after it, is where a portal takes that app's webhook.
const WebhookPath = "/hooks/"

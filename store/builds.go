package store

// Builds has the latest build of each app, by the app's key.
const Builds Table[Build] = "builds"

// Build is what the steps of a deploy pass on to one another.
type Build struct {
	Job    string `json:"job"`
	Commit string `json:"commit"`
	// Image is empty until the build is done.
	Image KeptImage `json:"image,omitzero"`
	// ReleaseJob rolls the image out. Retries are those that Job had then, as a retry releases it anew.
	ReleaseJob string `json:"releaseJob,omitempty"`
	Retries    int    `json:"retries,omitempty"`
}

// KeptImage is an image that dodo keeps. It is also a part of an app's file.
type KeptImage struct {
	Digest string `json:"digest" yaml:"digest"`
	Arch   string `json:"arch,omitempty" yaml:"arch,omitempty"`
	// Commit is that of the code, for an image that dodo has built. Port and Procfile are what that code declares.
	Commit   string            `json:"commit,omitempty" yaml:"commit,omitempty"`
	Port     int               `json:"port,omitempty" yaml:"port,omitempty"`
	Procfile map[string]string `json:"procfile,omitempty" yaml:"procfile,omitempty"`
	// From names one that was uploaded or copied, and Credentials the secret for its registry.
	From        string `json:"from,omitempty" yaml:"from,omitempty"`
	Credentials string `json:"credentials,omitempty" yaml:"credentials,omitempty"`
}

// Databases has those that apps have been given, by Key(environment, app, the app that serves it). One stays until
// its app is purged.
const Databases Table[Database] = "databases"

// Database is an app's own, in another app.
type Database struct {
	Server string `json:"server"`
	Name   string `json:"name"`
	// Users may sign in to it. Each has a hash of the encrypted file of its URL, which says nothing of the password.
	Users map[string]string `json:"users,omitempty"`
}

// ServiceImages has what dodo has built for the services of a compose app, or has learned of their images, by the
// app's key.
const ServiceImages Table[[]ServiceImage] = "service-images"

// ServiceImage is the image of one service, in the revision of one SpecHash.
type ServiceImage struct {
	SpecHash string `json:"specHash"`
	Service  string `json:"service"`
	// From is the image's name, or a hash of all that went into its build.
	From string `json:"from"`
	// Digest and Arch are set for one that dodo has built, and keeps.
	Digest string      `json:"digest,omitempty"`
	Arch   string      `json:"arch,omitempty"`
	Config ImageConfig `json:"config"`
	// Replaced is the digest that the same revision had before, to which a failed release goes back.
	Replaced string `json:"replaced,omitempty"`
	// Rebuild has it built again at the next release, and NoCache from the start.
	Rebuild bool `json:"rebuild,omitempty"`
	NoCache bool `json:"noCache,omitempty"`
}

// ImageConfig is what an image declares that Docker heeds, and Kubernetes does not.
type ImageConfig struct {
	Volumes []string `json:"volumes,omitempty"`
	// Ports are written like 80/tcp.
	Ports []string `json:"ports,omitempty"`
	// Check is its HEALTHCHECK, in the form of a compose file's test.
	Check []string `json:"check,omitempty"`
}

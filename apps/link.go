package apps

import (
	"crypto/rand"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"dodo/store/util/errs"
)

// Link says how a server gives another app a database and a user of its own.
type Link struct {
	// Variable gets the URL, unless the link names another.
	Variable string `yaml:"variable"`
	// Scheme, Port and Query are parts of that URL.
	Scheme string `yaml:"scheme"`
	Port   int    `yaml:"port"`
	Query  string `yaml:"query"`
	// Numbered, if it is set, is how many databases there are, which have numbers from 1 in place of names.
	Numbered int `yaml:"numbered"`
	// These are shell scripts for the server's container, which must do no harm when they run twice. Grant makes
	// $LINK_DATABASE and lets $LINK_USER in with $LINK_PASSWORD, Revoke shuts that user out, and Drop deletes the data.
	Grant  string `yaml:"grant"`
	Revoke string `yaml:"revoke"`
	Drop   string `yaml:"drop"`
}

// LinkSecret names the secret that holds the URL of an app's database in a server.
func LinkSecret(app, server string) string { return GeneratedName(app, "link."+server) }

// Login is what a link's URL says.
type Login struct{ Database, User, Password string }

// DatabaseName is that of an app's database. The prefix keeps it apart from the server's own.
func DatabaseName(app string) string { return "dodo_" + strings.ReplaceAll(app, "-", "_") }

// LinkUsers are the two that an app takes turns with, so that the old password works until the new one is in use.
// No app's name has three hyphens in a row, so no database has one of their names.
func LinkUsers(app string) [2]string {
	return [2]string{DatabaseName(app) + "___a", DatabaseName(app) + "___b"}
}

// NewLogin returns one with a new password, for the app's user that is not inUse.
func NewLogin(app, database, inUse string) Login {
	users := LinkUsers(app)
	if users[0] == inUse {
		users[0] = users[1]
	}
	return Login{Database: database, User: users[0], Password: strings.ToLower(rand.Text())}
}

// URL spells a login to a server.
func (l Link) URL(server string, login Login) string {
	address := url.URL{
		Scheme: l.Scheme, User: url.UserPassword(login.User, login.Password),
		Host: server + ":" + strconv.Itoa(l.Port), Path: "/" + login.Database, RawQuery: l.Query,
	}
	return address.String()
}

var (
	linkPassword   = regexp.MustCompile(`^[A-Za-z0-9]{8,100}$`)
	databaseNumber = regexp.MustCompile(`^[1-9][0-9]{0,3}$`)
)

// ParseLogin reads the URL of an app's link. It takes only what is safe in a script, and is the app's own.
func ParseLogin(app, server, address string) (Login, error) {
	var login Login
	if u, err := url.Parse(address); err == nil {
		login = Login{Database: strings.TrimPrefix(u.Path, "/"), User: u.User.Username()}
		login.Password, _ = u.User.Password()
	}
	users := LinkUsers(app)
	isOwn := login.Database == DatabaseName(app) || databaseNumber.MatchString(login.Database)
	if !isOwn || !slices.Contains(users[:], login.User) || !linkPassword.MatchString(login.Password) {
		return Login{}, errs.Invalid.Errorf("the secret %s is not a URL that dodo has made", LinkSecret(app, server)).
			Hint("leave it to dodo, and use --secret for a URL of your own")
	}
	return login, nil
}

// Script returns one of the link's scripts with its variables, for a shell's standard input.
func (login Login) Script(script string) string {
	return fmt.Sprintf("LINK_DATABASE=%s LINK_USER=%s LINK_PASSWORD=%s\n{\n%s\n} </dev/null\n",
		login.Database, login.User, login.Password, script)
}

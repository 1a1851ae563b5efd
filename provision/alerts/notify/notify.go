// Package notify sends one message by ntfy, by email, or to a webhook. The URL is a secret, so no error has it.
package notify

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/url"
	"slices"
	"strings"
	"time"
	"unicode"

	"dodo/store/util/errs"
	"dodo/store/util/text"
)

// Kind is a way to send.
type Kind string

// The ways to send. A Heartbeat is only called, and gets no message.
const (
	Ntfy      Kind = "ntfy"
	Email     Kind = "email"
	Slack     Kind = "slack"
	Webhook   Kind = "webhook"
	Heartbeat Kind = "heartbeat"
)

// Kinds are in the order of the help.
var Kinds = []string{string(Ntfy), string(Email), string(Slack), string(Webhook), string(Heartbeat)}

const (
	// MaxURL is the largest file with a URL.
	MaxURL  = 4 << 10
	timeout = 20 * time.Second
)

// Address is where messages go.
type Address struct {
	Kind Kind
	URL  *url.URL
}

// Message is one to be sent.
type Message struct {
	// ID lets a receiver tell a message that comes twice.
	ID            string
	Time          time.Time
	Subject, Body string
	Urgent        bool
	// Data is what a plain webhook gets, as JSON.
	Data any
}

// Dial opens a connection, if its address is allowed.
type Dial func(ctx context.Context, network, hostPort string) (net.Conn, error)

var errNoURL = errs.Invalid.Errorf("standard input has no URL, alone on a line").Hint(
	"send one such as https://ntfy.sh/TOPIC or smtp://USER:PASSWORD@HOST:587?from=ADDRESS&to=ADDRESS, " +
		"with any @, / or # in a password written as %%40, %%2F and %%23")

// Parse reads a file with a URL. With no kind, the URL decides.
func Parse(file []byte, kind Kind) (Address, error) {
	typed, err := text.Decode(file)
	if err != nil {
		return Address{}, errs.Invalid.Errorf("the URL: %w", err)
	}
	typed = strings.TrimSpace(typed)
	u, err := url.Parse(typed)
	if err != nil || u.Hostname() == "" || strings.ContainsFunc(typed, unicode.IsSpace) {
		return Address{}, errNoURL
	}
	a := Address{Kind: cmp.Or(kind, kindOf(u)), URL: u}
	if u.Scheme == string(Ntfy) {
		u.Scheme = "https"
	}
	schemes := []string{"https", "http"}
	if a.Kind == Email {
		schemes = []string{"smtp", "smtps"}
	}
	switch {
	case !slices.Contains(schemes, u.Scheme):
		return a, errs.Invalid.Errorf("the URL for %s starts with %s:// or %s://", a.Kind, schemes[0], schemes[1])
	case a.Kind == Ntfy && strings.Trim(u.Path, "/") == "":
		return a, errs.Invalid.Errorf("the URL for ntfy has no topic").Hint("write it like https://ntfy.sh/TOPIC")
	case a.Kind == Email:
		_, err = a.mail(Message{})
	}
	return a, err
}

func kindOf(u *url.URL) Kind {
	switch host := u.Hostname(); {
	case strings.HasPrefix(u.Scheme, "smtp"):
		return Email
	case u.Scheme == string(Ntfy) || strings.HasPrefix(host, "ntfy."):
		return Ntfy
	case host == "hooks.slack.com" || strings.HasSuffix(u.Path, "/slack"):
		return Slack
	}
	return Webhook
}

// Send returns once the other side has taken the message.
func (a Address) Send(ctx context.Context, dial Dial, m Message) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	send := a.sendRequest
	if a.Kind == Email {
		send = a.sendMail
	}
	err := send(ctx, dial, m)
	if err == nil {
		return nil
	}
	if coder, ok := errors.AsType[errs.Coder](err); ok {
		return coder
	}
	if ctx.Err() != nil {
		return errs.Unavailable.Errorf("%s has not answered within %s", a.URL.Hostname(), timeout)
	}
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		err = withURL.Err
	}
	// A connection's own port would make each failure a new one.
	if op, ok := errors.AsType[*net.OpError](err); ok {
		err = op.Err
	}
	return errs.Unavailable.Errorf("%s: %s", a.URL.Hostname(), a.hide(err.Error()))
}

// hide makes a server's words fit for a message.
func (a Address) hide(words string) string {
	if password, _ := a.URL.User.Password(); password != "" {
		words = strings.ReplaceAll(words, password, "***")
	}
	return text.Shorten(text.Line(words), 200)
}

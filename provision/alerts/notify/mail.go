package notify

import (
	"cmp"
	"context"
	"crypto/tls"
	"io"
	"net"
	"strconv"
	"strings"

	"github.com/wneessen/go-mail"

	"dodo/store/util/errs"
)

const maxRecipients = 10

// parameter does not take a plus for a space, as many addresses have one.
func (a Address) parameter(name string) (values []string) {
	literal := *a.URL
	literal.RawQuery = strings.ReplaceAll(literal.RawQuery, "+", "%2B")
	return strings.FieldsFunc(strings.Join(literal.Query()[name], ","), func(r rune) bool { return r == ',' })
}

func (a Address) mail(m Message) (*mail.Msg, error) {
	msg, from, to := mail.NewMsg(mail.WithNoDefaultUserAgent()), a.parameter("from"), a.parameter("to")
	if len(from) != 1 || len(to) == 0 || len(to) > maxRecipients || msg.From(from[0]) != nil || msg.To(to...) != nil {
		return nil, errs.Invalid.Errorf("the URL for email needs a sender, and 1 to %d recipients", maxRecipients).
			Hint("end it with ?from=ADDRESS&to=ADDRESS,ADDRESS")
	}
	msg.Subject("[dodo] " + m.Subject)
	msg.SetMessageIDWithValue(m.ID + "@dodo.invalid")
	msg.SetDateWithValue(m.Time)
	msg.SetGenHeader("Auto-Submitted", "auto-generated")
	msg.SetBodyString(mail.TypeTextPlain, m.Body+"\n")
	return msg, nil
}

func (a Address) sendMail(ctx context.Context, dial Dial, m Message) error {
	msg, err := a.mail(m)
	if err != nil {
		return err
	}
	host, isTLS, port := a.URL.Hostname(), a.URL.Scheme == "smtps", "587"
	if isTLS {
		port = "465"
	}
	number, _ := strconv.Atoi(cmp.Or(a.URL.Port(), port)) // the library refuses one that is too large
	connect := func(dialing context.Context, network, hostPort string) (net.Conn, error) {
		conn, err := dial(dialing, network, hostPort)
		if err != nil {
			return nil, err
		}
		context.AfterFunc(ctx, func() { _ = conn.Close() })
		if isTLS {
			return tls.Client(limited(conn), &tls.Config{ServerName: host}), nil
		}
		return limited(conn), nil
	}
	options := []mail.Option{mail.WithPort(number), mail.WithDialContextFunc(connect), mail.WithTimeout(timeout)}
	password, _ := a.URL.User.Password()
	switch {
	case isTLS:
		options = append(options, mail.WithSSL())
	case password == "":
		options = append(options, mail.WithTLSPolicy(mail.TLSOpportunistic))
	}
	if password != "" {
		// The library's own choice would not know that a connection which it was given has TLS.
		options = append(options, mail.WithOpportunisticSMTPAuth(mail.SMTPAuthPlain, mail.SMTPAuthLogin),
			mail.WithUsername(a.URL.User.Username()), mail.WithPassword(password))
	}
	client, err := mail.NewClient(host, options...)
	if err != nil {
		return err
	}
	err = client.DialAndSendWithContext(ctx, msg)
	// A server that has taken the message and then hangs up must not get it again.
	if msg.IsDelivered() {
		return nil
	}
	return err
}

// limited bounds what a mail server can say, as its lines are read whole.
func limited(conn net.Conn) net.Conn { return limitedConn{conn, io.LimitReader(conn, 1<<20)} }

type limitedConn struct {
	net.Conn
	reader io.Reader
}

func (c limitedConn) Read(p []byte) (int, error) { return c.reader.Read(p) }

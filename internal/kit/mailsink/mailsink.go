// Package mailsink is an SMTP server that passes no mail on. Development and the tests read what it has caught.
package mailsink

import (
	"crypto/tls"
	"io"
	"log"
	"net"
	"time"

	"github.com/emersion/go-sasl"
	"github.com/emersion/go-smtp"
)

const (
	maxMailBytes = 256 << 10
	idleTimeout  = 5 * time.Minute
)

// Sink says what becomes of mail. An error that a function returns is the server's reply; see [Reply].
type Sink struct {
	Catch     func(Mail) error
	Greet     func() error                      // if set, it is called as a session begins
	Recipient func(to string) error             // if set, it is called for each recipient
	Login     func(user, password string) error // if set, AUTH PLAIN is offered over TLS
	TLS       *tls.Config                       // if set, STARTTLS is offered
}

// Reply returns the error that makes the server answer with a code.
func Reply(code int, text string) error { return &smtp.SMTPError{Code: code, Message: text} }

// Serve takes mail from a listener until stop is called.
func (s Sink) Serve(listener net.Listener) (stop func()) {
	server := smtp.NewServer(smtp.BackendFunc(func(*smtp.Conn) (smtp.Session, error) {
		if s.Greet != nil {
			if err := s.Greet(); err != nil {
				return nil, err
			}
		}
		return &session{sink: s}, nil
	}))
	server.Domain, server.TLSConfig, server.ErrorLog = "localhost", s.TLS, log.New(io.Discard, "", 0)
	server.MaxMessageBytes, server.MaxRecipients, server.ReadTimeout = maxMailBytes, 1, idleTimeout
	done := make(chan struct{})
	go func() {
		defer close(done)
		_ = server.Serve(listener) // it ends when it is closed
	}()
	return func() {
		_, _ = server.Close(), listener.Close() // the server may not know of the listener yet
		<-done
	}
}

// session implements smtp.AuthSession.
type session struct {
	sink Sink
	to   string
}

func (*session) Reset()                               {}
func (*session) Logout() error                        { return nil }
func (*session) Mail(string, *smtp.MailOptions) error { return nil }

func (s *session) AuthMechanisms() []string {
	if s.sink.Login == nil {
		return nil
	}
	return []string{sasl.Plain}
}

func (s *session) Auth(string) (sasl.Server, error) {
	if s.sink.Login == nil {
		return nil, smtp.ErrAuthUnsupported
	}
	return sasl.NewPlainServer(func(_, user, password string) error { return s.sink.Login(user, password) }), nil
}

func (s *session) Rcpt(to string, _ *smtp.RcptOptions) error {
	s.to = to
	if s.sink.Recipient == nil {
		return nil
	}
	return s.sink.Recipient(to)
}

func (s *session) Data(r io.Reader) error {
	m, err := read(r)
	if err != nil {
		return err
	}
	m.To = s.to
	return s.sink.Catch(m)
}

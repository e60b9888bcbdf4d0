package mail

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"strconv"
	"strings"
	"time"

	gomail "github.com/wneessen/go-mail"
	"github.com/wneessen/go-mail/smtp"
)

const (
	// patience is how long a server may take over a connection's set-up, and over each mail.
	patience     = 30 * time.Second
	quitPatience = time.Second
)

// Server is the SMTP server that takes the shop's mail.
type Server struct {
	host, user, password string
	port                 int
	implicitTLS          bool
	startTLS             bool
	roots                *x509.CertPool // nil for the system's
	patience             time.Duration
}

// ParseServer reads an smtp or smtps URL. Its errors never quote the URL, which may hold a password.
func ParseServer(text string) (Server, error) {
	u, err := url.Parse(text)
	if err != nil || u.Hostname() == "" || strings.Trim(u.Path, "/")+u.RawQuery+u.Fragment != "" {
		return Server{}, errors.New("write it like smtps://user:password@host:465, with nothing after the port, and percent-encode the user and the password")
	}
	s := Server{host: u.Hostname(), user: u.User.Username(), implicitTLS: u.Scheme == "smtps", patience: patience}
	s.startTLS = !s.implicitTLS && !isLoopback(s.host)
	s.password, _ = u.User.Password()
	s.port = map[string]int{"smtp": 587, "smtps": 465}[u.Scheme]
	if s.port == 0 {
		return Server{}, errors.New("must start with smtps:// for TLS, or with smtp:// for STARTTLS")
	}
	if u.Port() != "" {
		port, err := strconv.ParseUint(u.Port(), 10, 16)
		if err != nil || port == 0 {
			return Server{}, errors.New("its port must be from 1 to 65535")
		}
		s.port = int(port)
	}
	return s, nil
}

// String returns the server's host and port, and no secret.
func (s Server) String() string { return net.JoinHostPort(s.host, strconv.Itoa(s.port)) }

func isLoopback(host string) bool {
	addr, _ := netip.ParseAddr(host) // a name is no loopback address
	return host == "localhost" || addr.IsLoopback()
}

// connection is a session with the server, in which mails are sent one after another.
type connection struct {
	server  Server
	socket  net.Conn
	client  *gomail.Client
	session *smtp.Client
}

// connect greets the server, sets TLS up and signs in.
func (s Server) connect(ctx context.Context) (*connection, error) {
	ctx, cancel := context.WithTimeout(ctx, s.patience)
	defer cancel()
	socket, err := new(net.Dialer).DialContext(ctx, "tcp", s.String())
	if err != nil {
		return nil, fmt.Errorf("connect to the mail server: %w", err)
	}
	// The library heeds no context once it has a socket, and leaves the socket open when it fails.
	c := &connection{server: s, socket: socket}
	defer context.AfterFunc(ctx, c.abort)()
	c.client, err = s.client(socket)
	if err == nil {
		c.session, err = c.client.DialToSMTPClientWithContext(ctx)
	}
	if err != nil {
		c.abort()
		if ctx.Err() != nil {
			err = errors.New("it did not answer in time")
		}
		return nil, fmt.Errorf("greet the mail server %s: %w", s, err)
	}
	return c, nil
}

func (s Server) client(socket net.Conn) (*gomail.Client, error) {
	config, policy := &tls.Config{ServerName: s.host, RootCAs: s.roots, MinVersion: tls.VersionTLS12}, gomail.NoTLS
	if s.implicitTLS {
		socket = tls.Client(socket, config)
	}
	if s.startTLS {
		policy = gomail.TLSMandatory
	}
	options := []gomail.Option{
		gomail.WithTLSPolicy(policy), gomail.WithTLSConfig(config), gomail.WithoutRset(), gomail.WithoutNoop(),
		gomail.WithTimeout(2 * s.patience), // the context comes first
		gomail.WithDialContextFunc(func(context.Context, string, string) (net.Conn, error) { return socket, nil }),
	}
	if s.user != "" {
		options = append(options, gomail.WithUsername(s.user), gomail.WithPassword(s.password),
			gomail.WithOpportunisticSMTPAuth(gomail.SMTPAuthPlain, gomail.SMTPAuthLogin, gomail.SMTPAuthSCRAMSHA256, gomail.SMTPAuthCramMD5))
	}
	return gomail.NewClient(s.host, options...)
}

// send returns nil once the server has taken the message, and otherwise a [*failure].
func (c *connection) send(ctx context.Context, message *gomail.Msg) error {
	ctx, cancel := context.WithTimeout(ctx, c.server.patience)
	defer cancel()
	defer context.AfterFunc(ctx, c.abort)()
	if err := c.client.SendWithSMTPClient(c.session, message); err != nil {
		return classify(err, ctx.Err() != nil)
	}
	return nil
}

func (c *connection) abort() { _ = c.socket.Close() } // a second close fails, and does no harm

func (c *connection) close() {
	defer time.AfterFunc(quitPatience, c.abort).Stop()
	_ = c.client.CloseWithSMTPClient(c.session) // every mail has had its answer
	c.abort()
}

package mail

import (
	"crypto/tls"
	"crypto/x509"
	"net"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"doorbuster/internal/kit/mailsink"
	"doorbuster/internal/notify/words"
	"doorbuster/internal/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newMailer(t *testing.T, shop string) (*Mailer, *testbed.SMTPServer) {
	t.Helper()
	smtp := testbed.SMTP(t)
	server, err := ParseServer(smtp.URL)
	must(t, err)
	from, err := ParseSender("deals@shop.example", shop)
	must(t, err)
	phrases, err := words.Load("")
	must(t, err)
	return &Mailer{Server: server, From: from, Words: phrases, Zone: time.UTC, Name: shop, Logo: "/logo.png", PublicURL: "https://shop.example/deals"}, smtp
}

func TestTypedTextStaysText(t *testing.T) {
	const typed = "Müller \"&\" <b>Co</b>, x@y.example\r\nBcc: eve@else.example"
	m, smtp := newMailer(t, typed)
	must(t, m.Send(t.Context(), Letter{
		ID: "one", To: "o'neil@example.com", Language: "de-AT", Subject: typed, Heading: typed, Paragraphs: []string{typed}, Notes: []string{typed},
		Image: `https://shop.example/"><b>`, Codes: []Code{{typed, []Detail{{typed, typed}}, typed}}, Button: Link{typed, "javascript:alert(1)"},
	}))
	got := smtp.Await("o'neil@example.com")
	from, err := got.Header.AddressList("From")
	must(t, err)
	if got.Subject != oneLine(typed) || len(from) != 1 || from[0].Name != oneLine(typed) || got.Header.Get("Bcc") != "" || len(smtp.Mails()) != 1 {
		t.Errorf("the headers are %q", got.Header)
	}
	if got.Header.Get("Message-ID") != "<one@shop.example>" || !strings.Contains(got.Text, "<b>Co</b>") {
		t.Errorf("got %q and %s", got.Header, got.Text)
	}
	if strings.Contains(got.HTML, "<b>Co") || strings.Contains(got.HTML, `/"><b>`) || strings.Contains(got.HTML, "javascript:") ||
		!strings.Contains(got.HTML, `lang="de"`) || !strings.Contains(got.HTML, `src="https://shop.example/logo.png"`) || !strings.Contains(got.HTML, "background:#5145e5") {
		t.Errorf("the HTML is %s", got.HTML)
	}
	must(t, m.Send(t.Context(), Letter{ID: "two", To: "ann@example.com", Subject: "=?utf-8?q?Other=0D=0A?="}))
	if got := smtp.Await("ann@example.com"); !strings.Contains(got.Subject, "utf-8?q?Other=0D") {
		t.Errorf("a typed subject was decoded to %q", got.Subject)
	}
}

func TestEachFaultOfTheServerIsToldApart(t *testing.T) {
	m, smtp := newMailer(t, "Shop")
	m.Server.patience = time.Second
	for _, c := range []struct {
		behave func()
		want   fault
	}{{smtp.Refuse, refusal}, {smtp.Greylist, deferral}, {smtp.Hang, serverFault}, {smtp.Swallow, silence}} {
		c.behave()
		if err := m.Send(t.Context(), Letter{ID: "one", To: "ann@example.com"}); err == nil || faultOf(err) != c.want {
			t.Errorf("got %v, which is fault %d and not %d", err, faultOf(err), c.want)
		}
	}
}

func TestOnlyLoopbackGoesWithoutTLS(t *testing.T) {
	for host, want := range map[string]bool{"localhost": false, "127.0.0.1": false, "[::1]": false, "mail.shop.example": true, "192.0.2.1": true} {
		if server, err := ParseServer("smtp://" + host); err != nil || server.startTLS != want {
			t.Errorf("%s: got %+v, %v", host, server, err)
		}
	}
	m, smtp := newMailer(t, "Shop")
	m.Server.startTLS = true
	if err := m.Send(t.Context(), Letter{ID: "one", To: "ann@example.com"}); err == nil || smtp.Tries() > 0 {
		t.Errorf("it went on without TLS: %v", err)
	}
}

func TestThePasswordGoesOnlyToATrustedServer(t *testing.T) {
	web := httptest.NewTLSServer(nil) // only for its certificate
	web.Close()
	config, roots := &tls.Config{Certificates: web.TLS.Certificates, MinVersion: tls.VersionTLS12}, x509.NewCertPool()
	roots.AddCert(web.Certificate())
	m, _ := newMailer(t, "Shop")
	for _, scheme := range []string{"smtp", "smtps"} {
		listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
		must(t, err)
		if scheme == "smtps" {
			listener = tls.NewListener(listener, config)
		}
		logins := make(chan string, 2)
		t.Cleanup(mailsink.Sink{TLS: config, Catch: func(mailsink.Mail) error { return nil }, Login: func(user, password string) error {
			logins <- user + " " + password
			return nil
		}}.Serve(listener))
		m.Server, err = ParseServer(scheme + "://deals%40shop.example:p%2Fw@" + listener.Addr().String())
		must(t, err)
		m.Server.startTLS = scheme == "smtp" // as on any other host
		if err := m.Try(t.Context()); err == nil || len(logins) > 0 {
			t.Errorf("%s: an unknown certificate was trusted", scheme)
		}
		m.Server.roots = roots
		must(t, m.Send(t.Context(), Letter{ID: "one", To: "ann@example.com"}))
		if len(logins) != 1 || <-logins != "deals@shop.example p/w" {
			t.Errorf("%s: the login did not arrive", scheme)
		}
	}
}

func TestABadURLIsRefusedWithoutItsPassword(t *testing.T) {
	for _, text := range []string{"smtp://a:s3cret@", "https://a:s3cret@host", "smtp://a:s3cret/x@host", "smtp://a:s3cret@host:0", "smtp://a:s3cret@host?tls=off"} {
		if _, err := ParseServer(text); err == nil || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%s: got %v", text, err)
		}
	}
}

func TestIDsThatOnlyLookLikeAddressesGetNoMail(t *testing.T) {
	for id, want := range map[string]bool{
		"ann@example.com": true, "Ann.B+1@mail.example.co.uk": true, "o'neil@example.xn--p1ai": true,
		"ann": false, "ann@tenant": false, "@ann": false, "ann@10.0.0.1": false, "ann@[10.0.0.1]": false, "a..b@example.com": false,
		"Ann <ann@example.com>": false, "ann@example.com,bob@example.com": false, "ann@example.com\n": false, " ann@example.com": false,
		"samlp|corp|ann@example.com": false, "acct:ann@example.com": false, `"a b"@example.com`: false, "änn@example.com": false,
	} {
		if IsAddress(id) != want {
			t.Errorf("%q: want %t", id, want)
		}
	}
}

func TestAReplyThatQuotesTheMailIsStoredWithoutItsSecrets(t *testing.T) {
	letter := Letter{To: "ann@example.com", Codes: []Code{{Text: "A/1", Details: []Detail{{"PIN", "4738"}}}}}
	got := describe(&failure{refusal, "554 <ann@example.com>: A/1 4738 at /d/A%2F1\x00\xff"}, letter)
	if got != "554 <…>: … … at /d/… ?" {
		t.Errorf("got %q", got)
	}
}

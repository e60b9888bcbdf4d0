//go:build !nolocal

package dev

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/smtp"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"doorbuster/internal/kit/mailsink"
	"doorbuster/internal/testbed"
)

func TestThePageShowsTheNewestMailsAndOnlyOnLoopback(t *testing.T) {
	var box mailbox
	for i := range maxCaught + 1 {
		_ = box.keep(mailsink.Mail{Subject: fmt.Sprintf("<i>mail %d.", i), HTML: `"><i>`})
	}
	get := func(url string) *httptest.ResponseRecorder {
		answer := httptest.NewRecorder()
		box.handler().ServeHTTP(answer, httptest.NewRequestWithContext(t.Context(), http.MethodGet, url, nil))
		return answer
	}
	if page := get("http://127.0.0.1:8025/").Body.String(); !strings.Contains(page, "mail 1.") || strings.Contains(page, "mail 0.") || strings.Contains(page, "<i>") {
		t.Errorf("the page is %.2000s", page)
	}
	if answer := get("http://other.example:8025/"); answer.Code != http.StatusForbidden {
		t.Errorf("under another name: %d", answer.Code)
	}
}

func TestTheCatchersCertificateIsGoodForItsHost(t *testing.T) {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	dir := t.TempDir()
	catcher, err := ListenForMail(t.Context(), anyLoopbackPort, anyLoopbackPort)
	check(err)
	check(catcher.OfferTLS(dir, "mail"))
	trusted, err := os.ReadFile(filepath.Join(dir, "mail.pem"))
	check(err)
	check(catcher.OfferTLS(dir, "mail")) // as after a restart
	ended := make(chan error, 1)
	go func() { ended <- catcher.Serve(t.Context(), testbed.Logger(t)) }()
	t.Cleanup(func() { check(<-ended) })

	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(trusted)
	client, err := smtp.Dial(catcher.smtp.Addr().String())
	check(err)
	check(client.StartTLS(&tls.Config{ServerName: "mail", RootCAs: roots, MinVersion: tls.VersionTLS12}))
	check(client.Quit())
}

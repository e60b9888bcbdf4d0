package dev

import (
	"cmp"
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"time"

	"doorbuster/internal/app"
	"doorbuster/internal/http"
	"doorbuster/internal/kit/mailsink"
)

const (
	anyLoopbackPort    = "127.0.0.1:0"
	maxPageConnections = 32
	certificateYears   = 20
)

// Catcher is a mail server that shows what it catches on a page, and passes nothing on.
type Catcher struct {
	smtp, page net.Listener
	tls        *tls.Config
}

// ListenForMail returns a catcher, which the caller serves.
func ListenForMail(ctx context.Context, smtpAddr, pageAddr string) (*Catcher, error) {
	smtp, err := new(net.ListenConfig).Listen(ctx, "tcp", smtpAddr)
	if err != nil {
		return nil, fmt.Errorf("listen for mail: %w", err)
	}
	page, err := new(net.ListenConfig).Listen(ctx, "tcp", pageAddr)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("listen for the page of caught mail: %w", err), smtp.Close())
	}
	return &Catcher{smtp: smtp, page: page}, nil
}

// PageURL returns where the caught mail is shown.
func (c *Catcher) PageURL() string { return "http://" + c.page.Addr().String() }

// Serve catches mail until ctx ends.
func (c *Catcher) Serve(ctx context.Context, log *slog.Logger) error {
	box := new(mailbox)
	defer mailsink.Sink{Catch: box.keep, TLS: c.tls}.Serve(c.smtp)()
	return http.Serve(ctx, c.page, box.handler(), maxPageConnections, log)
}

// catchMail points settings that name no mail server at a catcher on loopback. It returns nil if they name one.
func catchMail(ctx context.Context, settings *app.Settings) (c *Catcher, err error) {
	settings.PublicURL = cmp.Or(settings.PublicURL, os.Getenv(urlVar))
	if settings.SmtpURL == "" {
		if c, err = ListenForMail(ctx, anyLoopbackPort, anyLoopbackPort); err != nil {
			return nil, err
		}
		settings.SmtpURL, settings.MailFrom = "smtp://"+c.smtp.Addr().String(), cmp.Or(settings.MailFrom, "deals@shop.example")
	}
	return c, nil
}

// OfferTLS makes the catcher offer STARTTLS, which a program in another container insists on. The certificate is good for one
// host, and is made on first use. It is in the folder's file mail.pem, which such a program names in SSL_CERT_FILE.
func (c *Catcher) OfferTLS(dir, host string) error {
	file := filepath.Join(dir, "mail.pem")
	pair, err := tls.LoadX509KeyPair(file, file)
	if errors.Is(err, fs.ErrNotExist) {
		if err := writeCertificate(file, host); err != nil {
			return fmt.Errorf("make the mail server's certificate: %w", err)
		}
		pair, err = tls.LoadX509KeyPair(file, file)
	}
	c.tls = &tls.Config{Certificates: []tls.Certificate{pair}, MinVersion: tls.VersionTLS12}
	return err
}

func writeCertificate(file, host string) error {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return err
	}
	template := &x509.Certificate{DNSNames: []string{host}, NotBefore: time.Now().AddDate(0, 0, -1), NotAfter: time.Now().AddDate(certificateYears, 0, 0)}
	template.Subject.CommonName = host
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return err
	}
	private, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return err
	}
	content := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})
	return os.WriteFile(file, append(content, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private})...), 0o600)
}

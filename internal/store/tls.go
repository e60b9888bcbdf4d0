package store

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"os"
	"time"
)

// TLSFiles name files in PEM. Any may be empty.
type TLSFiles struct {
	Cert, Key string // the client's; read for each connection, so that they can be renewed
	CA        string // in place of the system's authorities
}

type dialFunc = func(ctx context.Context, network, addr string) (net.Conn, error)

// dialer returns nil for a URL without TLS. A node's certificate may be for the node's own
// host or, if all nodes share one, for the URL's first.
func (f TLSFiles) dialer(fromURL *tls.Config, timeout time.Duration) (dialFunc, error) {
	if fromURL == nil {
		return nil, nil
	}
	if err := f.addTo(fromURL); err != nil {
		return nil, err
	}
	own := fromURL.Clone()
	own.ServerName = ""
	plain := &net.Dialer{Timeout: max(0, timeout)}
	return func(ctx context.Context, network, addr string) (net.Conn, error) {
		conn, err := (&tls.Dialer{NetDialer: plain, Config: own}).DialContext(ctx, network, addr)
		if _, otherName := errors.AsType[x509.HostnameError](err); otherName {
			return (&tls.Dialer{NetDialer: plain, Config: fromURL}).DialContext(ctx, network, addr)
		}
		return conn, err
	}, nil
}

func (f TLSFiles) addTo(config *tls.Config) error {
	if f.CA != "" {
		authorities, err := os.ReadFile(f.CA)
		if err != nil {
			return fmt.Errorf("read the certificate authority: %w", err)
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(authorities) {
			return fmt.Errorf("%s holds no certificate in PEM", f.CA)
		}
	}
	if f.Cert == "" {
		return nil
	}
	config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
		pair, err := tls.LoadX509KeyPair(f.Cert, f.Key)
		if err != nil {
			return nil, fmt.Errorf("read the client certificate: %w", err)
		}
		return &pair, nil
	}
	_, err := config.GetClientCertificate(nil)
	return err
}

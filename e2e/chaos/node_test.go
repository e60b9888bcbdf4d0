//go:build chaos

package chaos

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"doorbuster/internal/store"
	"doorbuster/internal/testbed"
)

const (
	loopback         = "127.0.0.1"
	dataPassword     = "password-of-the-data"
	sentinelPassword = "password-of-the-sentinel"
)

// node is a Redis that the programs and other nodes reach by TLS and a password.
// The test itself uses a second, plain port.
type node struct {
	*testbed.RedisServer
	t       *testing.T
	port    string // the one with TLS
	control *redis.Client
}

// authority is a self-signed certificate that all of a test's nodes use.
type authority struct {
	t         *testing.T
	cert, key string // files
}

func newAuthority(t *testing.T) authority {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	template := &x509.Certificate{
		DNSNames: []string{"localhost"}, IPAddresses: []net.IP{net.ParseIP(loopback)},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour),
		IsCA: true, BasicConstraintsValid: true,
	}
	template.Subject.CommonName = "chaos"
	cert, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	must(t, err)
	private, err := x509.MarshalPKCS8PrivateKey(key)
	must(t, err)

	dir := t.TempDir()
	a := authority{t: t, cert: filepath.Join(dir, "cert.pem"), key: filepath.Join(dir, "key.pem")}
	must(t, os.WriteFile(a.cert, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert}), 0o600))
	must(t, os.WriteFile(a.key, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private}), 0o600))
	return a
}

// env makes the programs trust the certificate, and use that Redis.
func (a authority) env(mode store.RedisMode, url string) []string {
	return []string{"SSL_CERT_FILE=" + a.cert, "DOORBUSTER_REDIS_MODE=" + string(mode), "DOORBUSTER_REDIS_URL=" + url}
}

func (a authority) start(password string, args ...string) *node {
	a.t.Helper()
	n := &node{t: a.t, port: freePort(a.t)}
	n.RedisServer = testbed.Redis(a.t, append(args, "--requirepass", password,
		"--tls-port", n.port, "--tls-cert-file", a.cert, "--tls-key-file", a.key, "--tls-ca-cert-file", a.cert,
		"--tls-auth-clients", "no", "--tls-replication", "yes")...)
	n.control = redis.NewClient(&redis.Options{Addr: n.Addr, Password: password, Protocol: 2})
	a.t.Cleanup(func() { n.control.Close() })
	return n
}

func (a authority) dataNode(args ...string) *node {
	a.t.Helper()
	return a.start(dataPassword, append(args, "--masterauth", dataPassword, "--repl-diskless-sync-delay", "0")...)
}

func freePort(t *testing.T) string {
	t.Helper()
	return strings.TrimPrefix(testbed.FreeAddr(t), loopback+":")
}

func (n *node) url(password string) string {
	return "rediss://:" + password + "@" + net.JoinHostPort(loopback, n.port)
}

func (n *node) do(command ...any) {
	n.t.Helper()
	must(n.t, n.control.Do(n.t.Context(), command...).Err())
}

// await waits until INFO has that value.
func (n *node) await(field, value string) {
	n.t.Helper()
	testbed.Eventually(n.t, field+" is "+value, func() bool {
		info, _ := store.Info(n.t.Context(), n.control, "default") // an error leaves the field out
		return info[field] == value
	})
}

// lag keeps a replica from hearing any more of its primary.
func (n *node) lag() {
	n.t.Helper()
	n.do("config", "set", "masterauth", "wrong")
	n.do("client", "kill", "type", "master")
	n.await("master_link_status", "down")
}

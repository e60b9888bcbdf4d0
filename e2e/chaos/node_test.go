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
	"slices"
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
	*host
	cert, key string // files
}

func newAuthority(h *host) authority {
	t := h.t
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
	a := authority{host: h, cert: filepath.Join(dir, "cert.pem"), key: filepath.Join(dir, "key.pem")}
	must(t, os.WriteFile(a.cert, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert}), 0o600))
	must(t, os.WriteFile(a.key, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private}), 0o600))
	return a
}

// env makes the programs trust the certificate, and use that Redis.
func (a authority) env(mode store.RedisMode, url string) []string {
	return []string{"SSL_CERT_FILE=" + a.cert, "DOORBUSTER_REDIS_MODE=" + string(mode), "DOORBUSTER_REDIS_URL=" + url}
}

// newNode returns a node that is not running yet, and the arguments to start it with.
func (a authority) newNode(password string) (n *node, args []string) {
	n = &node{t: a.t, port: freePort(a.t)}
	return n, []string{
		"--requirepass", password, "--tls-port", n.port, "--tls-cert-file", a.cert, "--tls-key-file", a.key, "--tls-ca-cert-file", a.cert,
		"--tls-auth-clients", "no", "--tls-replication", "yes",
	}
}

func (a authority) sentinel() *node {
	a.t.Helper()
	n, args := a.newNode(sentinelPassword)
	n.RedisServer = testbed.Redis(a.t, append([]string{"--sentinel"}, args...)...)
	n.control = a.client(&redis.Options{Addr: n.Addr, Password: sentinelPassword})
	return n
}

func (a authority) dataNode(more ...string) *node {
	a.t.Helper()
	n, args := a.newNode(dataPassword)
	n.RedisServer, n.control = a.start(dataPassword, slices.Concat(args, more, []string{"--masterauth", dataPassword, "--repl-diskless-sync-delay", "0"})...)
	return n
}

func freePort(t *testing.T) string {
	t.Helper()
	return strings.TrimPrefix(testbed.FreeAddr(t), loopback+":")
}

func (n *node) url(user, password string) string {
	return "rediss://" + user + ":" + password + "@" + net.JoinHostPort(loopback, n.port)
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

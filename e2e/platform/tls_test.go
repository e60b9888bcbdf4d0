package platform

import (
	"cmp"
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"net"
	"strings"
	"testing"
	"time"

	"doorbuster/e2e/rig"
	"doorbuster/internal/testbed"
)

// certificate is one with its key, in files.
type certificate struct {
	cert, key string
	parsed    *x509.Certificate
	signer    crypto.Signer
}

// issue makes a certificate for a host, or without a parent an authority.
func issue(t *testing.T, parent *certificate, host string) *certificate {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	c := &certificate{signer: key, parsed: &x509.Certificate{
		Subject: pkix.Name{CommonName: host}, NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour),
		IsCA: parent == nil, BasicConstraintsValid: true,
	}}
	if ip := net.ParseIP(host); ip != nil {
		c.parsed.IPAddresses = []net.IP{ip}
	} else {
		c.parsed.DNSNames = []string{host}
	}
	parent = cmp.Or(parent, c)
	signed, err := x509.CreateCertificate(rand.Reader, c.parsed, parent.parsed, key.Public(), parent.signer)
	must(t, err)
	private, err := x509.MarshalPKCS8PrivateKey(key)
	must(t, err)
	c.cert = writeFile(t, "cert.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed})))
	c.key = writeFile(t, "key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private})))
	return c
}

// tlsNode is a Redis with a certificate for one host alone, which demands one of its clients.
type tlsNode struct {
	*testbed.RedisServer
	port string
}

func startNode(t *testing.T, ca *certificate, host string, args ...string) tlsNode {
	own, port := issue(t, ca, host), portOf(testbed.FreeAddr(t))
	return tlsNode{testbed.Redis(t, append(args, "--tls-port", port, "--tls-cert-file", own.cert, "--tls-key-file", own.key,
		"--tls-ca-cert-file", ca.cert, "--tls-replication", "yes", "--tls-cluster", "yes")...), port}
}

func (n tlsNode) do(t *testing.T, command ...any) string {
	t.Helper()
	answer, err := n.Client.Do(t.Context(), command...).Result()
	must(t, err)
	return fmt.Sprint(answer)
}

func TestNodesWithTheirOwnCertificatesAndAClientsOne(t *testing.T) {
	t.Parallel()
	for mode, start := range map[string]func(*testing.T, *certificate) string{"sentinel": startSentinel, "cluster": startCluster} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			ca := issue(t, nil, "authority")
			site := rig.On(t, "DOORBUSTER_DATABASE_URL="+testbed.Postgres(t).URL, "DOORBUSTER_REDIS_MODE="+mode, "DOORBUSTER_REDIS_URL="+start(t, ca))
			wantRefusal(t, site, "unknown authority")
			site.Env = append(site.Env, "DOORBUSTER_REDIS_CA_FILE="+ca.cert)
			wantRefusal(t, site, "certificate required")
			client := issue(t, ca, "doorbuster")
			site.Env = append(site.Env, "DOORBUSTER_REDIS_CERT_FILE="+client.cert, "DOORBUSTER_REDIS_KEY_FILE="+client.key)
			site.StartWorker()
			sell(t, site.StartAPI().API)
		})
	}
}

func startSentinel(t *testing.T, ca *certificate) string {
	primary, sentinel := startNode(t, ca, loopback), startNode(t, ca, "localhost", "--sentinel")
	sentinel.do(t, "sentinel", "monitor", "shop", loopback, primary.port, 1)
	return "rediss://localhost:" + sentinel.port + "?master_name=shop"
}

// The first node announces an address that its certificate lacks, as those do that share one.
func startCluster(t *testing.T, ca *certificate) string {
	buses := []string{portOf(testbed.FreeAddr(t)), portOf(testbed.FreeAddr(t))}
	first := startNode(t, ca, "localhost", "--cluster-enabled", "yes", "--cluster-port", buses[0])
	second := startNode(t, ca, loopback, "--cluster-enabled", "yes", "--cluster-port", buses[1])
	first.do(t, "cluster", "addslotsrange", 0, 8191)
	second.do(t, "cluster", "addslotsrange", 8192, 16383)
	first.do(t, "cluster", "meet", loopback, second.port, buses[1])
	for _, n := range []tlsNode{first, second} {
		testbed.Eventually(t, "the Cluster is formed", func() bool { return strings.Contains(n.do(t, "cluster", "info"), "cluster_state:ok") })
	}
	return "rediss://localhost:" + first.port
}

package platform

import (
	"bufio"
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"doorbuster/e2e/rig"
	"doorbuster/internal/kit/loop"
	"doorbuster/internal/notify/webhook"
	"doorbuster/internal/store/localstack"
	"doorbuster/internal/testbed"
)

// startNginx runs the inside of an http block.
func startNginx(t *testing.T, addr, block string) {
	dir := t.TempDir()
	for _, kind := range []string{"client_body", "proxy", "fastcgi", "uwsgi", "scgi"} {
		block += fmt.Sprintf("\n%s_temp_path %s;", kind, dir)
	}
	serve(t, localstack.NginxProgram, addr, "-e", "stderr", "-c", writeFile(t, "nginx.conf",
		fmt.Sprintf("daemon off; master_process off; pid %s/pid; error_log stderr; events {} http { access_log off; %s }", dir, block)))
}

func TestTheShippedNginxConfiguration(t *testing.T) {
	t.Parallel()
	site := rig.New(t)
	behind, addr, own := site.Serve(), testbed.FreeAddr(t), issue(t, nil, loopback)
	site.Work()
	startNginx(t, addr, strings.NewReplacer("127.0.0.1:8080", strings.TrimPrefix(behind.URL, "http://"), "443", addr,
		"/etc/ssl/sale.example.com.crt", own.cert, "/etc/ssl/sale.example.com.key", own.key).Replace(readFile(t, "deploy/nginx.conf")))
	api, roots := rig.At(t, "https://"+addr), x509.NewCertPool()
	authority, err := os.ReadFile(own.cert)
	must(t, err)
	roots.AppendCertsFromPEM(authority)
	api.Client.Transport = &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}
	sell(t, api)

	api.Sale("tea", "", 0)
	large := "code,note\nTEA-1,x\n" + strings.Repeat("\n", 2<<20)
	api.Admin().Post("/v1/admin/coupons/tea/batches?online=true", large).Want(http.StatusCreated)
	api.Anybody().With("Origin", api.URL).With("Content-Type", "application/x-www-form-urlencoded").Post("/admin/sign-in", "key="+rig.AdminKey).Want(http.StatusOK)

	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, api.URL+"/v1/me/events", nil)
	must(t, err)
	request.Header.Set("Authorization", "Bearer "+rig.Token("ada"))
	stream, err := api.Client.Do(request)
	must(t, err)
	defer stream.Body.Close()
	api.Shopper("ada").Claim("tea").Want(http.StatusCreated)
	for lines := bufio.NewScanner(stream.Body); !strings.Contains(lines.Text(), `"confirmed"`); {
		if !lines.Scan() {
			t.Fatalf("no event came through: %v", lines.Err())
		}
	}
}

func TestACutExportDoesNotLookWholeBehindDefaultNginx(t *testing.T) {
	t.Parallel()
	api, addr := rig.New(t).Serve(), testbed.FreeAddr(t)
	api.Sale("long", "", 3000)
	api.Sale("short", "", 3)
	cutting := relay(t, strings.TrimPrefix(api.URL, "http://"), func(to io.Writer, from io.Reader, _ bool) { _, _ = io.CopyN(to, from, 20_000) })
	startNginx(t, addr, fmt.Sprintf("server { listen %s; location / { proxy_pass http://%s; } }", addr, cutting))
	admin := rig.At(t, "http://"+addr).Admin()
	if answer := admin.Get("/v1/admin/coupons/long/batches/1/codes"); !errors.Is(answer.Err, io.ErrUnexpectedEOF) {
		t.Errorf("a cut export ended with %v after %d bytes", answer.Err, len(answer.Body))
	}
	if answer := admin.Get("/v1/admin/coupons/short/batches/2/codes").Want(http.StatusOK); !strings.Contains(string(answer.Body), "SHORT-2") {
		t.Error(answer)
	}
}

func TestIfMatchAsProxiesPassItOn(t *testing.T) {
	t.Parallel()
	api := rig.New(t).Serve()
	api.Sale("tea", "", 0)
	for i, tags := range []string{`"1-gzip"`, `"1", W/"2"`, `W/"3-zstd","99"`} {
		api.Admin().With("If-Match", tags).Patch("/v1/admin/coupons/tea", fmt.Sprintf(`{"name": "%d"}`, i)).Want(http.StatusOK)
	}
	for _, tags := range []string{`"3-gzip", "5"`, `"other"`} {
		api.Admin().With("If-Match", tags).Patch("/v1/admin/coupons/tea", `{"name": "late"}`).Refused(http.StatusPreconditionFailed, "stale")
	}
}

// balancer knows of its APIs only by probing them, and tries no request twice.
type balancer struct {
	ready atomic.Pointer[[]*url.URL]
	turn  atomic.Int64
}

func (b *balancer) probe(apis ...*rig.Process) int {
	var ready []*url.URL
	for _, api := range apis {
		if target, err := url.Parse(api.URL); err == nil && api.Anybody().Get("/readyz").Status == http.StatusOK {
			ready = append(ready, target)
		}
	}
	b.ready.Store(&ready)
	return len(ready)
}

func (b *balancer) route(r *httputil.ProxyRequest) {
	ready := *b.ready.Load()
	r.SetURL(ready[int(b.turn.Add(1))%len(ready)])
}

func TestARollingRestartInARushFailsNoClaim(t *testing.T) {
	t.Parallel()
	site := rig.New(t)
	site.Env = append(site.Env, "DOORBUSTER_SHUTDOWN_DELAY=3s")
	apis := []*rig.Process{site.StartAPI(), site.StartAPI()}
	site.Work()
	apis[0].Sale("rush", `"kind": "counted"`, 1_000_000)
	var b balancer
	b.probe(apis...)
	front := httptest.NewServer(&httputil.ReverseProxy{Rewrite: b.route, Transport: apis[0].Client.Transport})
	defer front.Close()

	api := rig.At(t, front.URL)
	var sent atomic.Int64
	var crowd sync.WaitGroup
	rush, stop := context.WithCancel(t.Context())
	defer crowd.Wait()
	defer stop()
	for range 8 {
		crowd.Go(func() {
			for loop.Sleep(rush, 10*time.Millisecond) {
				if answer := api.For(fmt.Sprint("user-", sent.Add(1))).Claim("rush"); answer.Status != http.StatusCreated {
					t.Error(answer)
				}
			}
		})
	}
	for i, old := range slices.Clone(apis) {
		old.Signal(syscall.SIGTERM)
		testbed.Eventually(t, "it says that it is stopping", func() bool { return old.Anybody().Get("/readyz").Status != http.StatusOK })
		late := sent.Load() + 20 // the balancer notices only after some more claims
		testbed.Eventually(t, "the rush goes on", func() bool { return sent.Load() > late })
		b.probe(apis...)
		if old.Wait() != 0 {
			t.Errorf("it ended badly:\n%s", old.Output())
		}
		apis[i] = site.StartAPI()
		b.probe(apis...)
	}
	stop()
	crowd.Wait()
	testbed.Eventually(t, "every claim is recorded", func() bool { return len(api.Ledger("rush")) == int(sent.Load()) })
}

func TestWebhooksHeedTheirReceiver(t *testing.T) {
	t.Parallel()
	heard := make(chan *http.Request)
	answers := make(chan func(http.ResponseWriter))
	shop := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		heard <- r
		(<-answers)(w)
	}))
	defer shop.Close()
	site := rig.New(t)
	api := site.Serve(rig.AllowLocalWebhooks)
	site.Work(rig.AllowLocalWebhooks)
	const hook = "/v1/admin/webhooks/1"
	first := rig.As[webhook.Webhook](api.Admin().Post("/v1/admin/webhooks", `{"url": "`+shop.URL+`", "events": ["claim.*"]}`).Want(http.StatusCreated))
	second := rig.As[webhook.Webhook](api.Admin().Patch(hook, `{"new_secret": true}`))
	api.Sale("tea", "", 1)
	api.For("ada").Claim("tea").Want(http.StatusCreated)
	wantSigned := func(byFirst bool) {
		r := <-heard
		body, _ := io.ReadAll(r.Body)
		for secret, want := range map[string]bool{first.Secret: byFirst, second.Secret: true} {
			if verifier, _ := standardwebhooks.NewWebhook(secret); (verifier.Verify(body, r.Header) == nil) != want {
				t.Errorf("the first secret should count: %v; the signatures are %q", byFirst, r.Header.Get("Webhook-Signature"))
			}
		}
	}

	wantSigned(true)
	answers <- func(w http.ResponseWriter) {
		w.Header().Set("Retry-After", "900")
		w.WriteHeader(http.StatusTooManyRequests)
	}
	testbed.Eventually(t, "the webhook rests", func() bool {
		tag, _ := site.DB.Pool.Exec(t.Context(), `UPDATE webhooks SET old_secret_until = now() WHERE rests_until > now() + interval '800 s'`)
		return tag.RowsAffected() == 1
	})
	api.Admin().Post(hook+"/replay", "{}").Want(http.StatusOK)
	wantSigned(false)
	answers <- func(w http.ResponseWriter) { w.WriteHeader(http.StatusGone) }
	testbed.Eventually(t, "the webhook is paused, with its delivery kept", func() bool {
		w := rig.As[webhook.Webhook](api.Admin().Get(hook))
		return w.Paused && w.Pending == 1
	})
}

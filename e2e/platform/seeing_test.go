package platform

import (
	"bytes"
	"crypto/rand"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"

	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"

	"doorbuster/e2e/rig"
	"doorbuster/internal/store/localstack"
	"doorbuster/internal/testbed"
)

// collector receives OTLP over HTTP.
type collector struct {
	mu    sync.Mutex
	spans []*tracepb.Span
}

func (c *collector) ServeHTTP(_ http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	var sent tracepb.TracesData
	if r.URL.Path != "/v1/traces" || proto.Unmarshal(body, &sent) != nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, process := range sent.ResourceSpans {
		for _, scope := range process.ScopeSpans {
			c.spans = append(c.spans, scope.Spans...)
		}
	}
}

func (c *collector) await(t *testing.T, name string, matches func(*tracepb.Span) bool) (found *tracepb.Span) {
	t.Helper()
	testbed.Eventually(t, "the span "+name+" has come", func() bool {
		c.mu.Lock()
		defer c.mu.Unlock()
		if i := slices.IndexFunc(c.spans, func(s *tracepb.Span) bool { return s.Name == name && matches(s) }); i >= 0 {
			found = c.spans[i]
		}
		return found != nil
	})
	return found
}

func TestAClaimsTraceLeadsToItsScriptItsDrainAndItsWebhook(t *testing.T) {
	t.Parallel()
	const trace = "4bf92f3577b34da6a3ce929d0e0e4736"
	var c collector
	receiver, site := httptest.NewServer(&c), rig.New(t)
	t.Cleanup(receiver.Close)
	site.Env = append(site.Env, "OTEL_EXPORTER_OTLP_ENDPOINT="+receiver.URL, "OTEL_BSP_SCHEDULE_DELAY=50", "DOORBUSTER_WEBHOOK_ALLOW_PRIVATE=true",
		"OTEL_TRACES_SAMPLER=parentbased_traceidratio", "OTEL_TRACES_SAMPLER_ARG=0") // only what a caller has sampled
	api := site.StartAPI()
	site.StartWorker()
	api.Admin().Post("/v1/admin/webhooks", `{"url": "`+receiver.URL+`/hook"}`).Want(http.StatusCreated)
	api.Sale("tea", "", 5)
	api.For("ada").With("Traceparent", "00-"+trace+"-00f067aa0ba902b7-01").Claim("tea").Want(http.StatusCreated)

	request := c.await(t, "POST /v1/coupons/{id}/claims", func(s *tracepb.Span) bool { return hex.EncodeToString(s.TraceId) == trace })
	for _, name := range []string{"claim script", "drain", "send webhook"} {
		step := c.await(t, name, func(s *tracepb.Span) bool { return bytes.Equal(s.ParentSpanId, request.SpanId) })
		batch := c.await(t, name+" (batch)", func(s *tracepb.Span) bool { return bytes.Equal(s.SpanId, step.Links[0].SpanId) })
		if !bytes.Equal(batch.Links[0].SpanId, request.SpanId) {
			t.Errorf("%v does not link to the claim", batch)
		}
	}

	site.StartAPI("OTEL_SDK_DISABLED=true").For("bob").With("Traceparent", "00-"+trace+"-00f067aa0ba902b7-01").Claim("tea").Want(http.StatusCreated)
	if notes := site.Redis.Keys(t.Context(), "*traces*").Val(); len(notes) != 1 {
		t.Errorf("one claim was traced, and Redis has %v", notes)
	}
}

func TestEveryQueryOfTheDashboardHasAnAnswer(t *testing.T) {
	t.Parallel()
	site, addr := rig.New(t), testbed.FreeAddr(t)
	api, worker := site.StartAPI(), site.StartWorker()
	config := fmt.Sprintf(`{scrape_configs: [{job_name: sale, scrape_interval: 1s, static_configs: [{targets: [%q, %q]}]}]}`,
		strings.TrimPrefix(api.Metrics.URL, "http://"), strings.TrimPrefix(worker.Metrics.URL, "http://"))
	serve(t, localstack.PrometheusProgram, addr, "--log.level=error", "--web.listen-address="+addr,
		"--config.file="+writeFile(t, "prometheus.yml", config), "--storage.tsdb.path="+t.TempDir())
	api.Sale("tea", `"kind": "counted"`, 1_000_000)

	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	if err := json.Unmarshal([]byte(readFile(t, "deploy/dashboard.json")), &dashboard); err != nil || len(dashboard.Panels) == 0 {
		t.Fatalf("the dashboard has no panels: %v", err)
	}
	prometheus, variables := rig.At(t, "http://"+addr).Anybody(), strings.NewReplacer("$job", "sale", "$__rate_interval", "1m")
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			testbed.Eventually(t, target.Expr, func() bool {
				api.For(rand.Text()).Claim("tea")
				api.Anybody().Get("/v1/coupons/tea")
				body := string(prometheus.Get("/api/v1/query?query=" + url.QueryEscape(variables.Replace(target.Expr))).Body)
				return strings.Contains(body, `"value":[`) && !strings.Contains(body, "NaN")
			})
		}
	}
}

package doctor

import (
	"context"
	"strconv"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"doorbuster/internal/fleet"
	"doorbuster/internal/ledger"
	"doorbuster/internal/ledger/era"
	"doorbuster/internal/ledger/feed"
	"doorbuster/internal/stock"
	"doorbuster/internal/store"
)

// scrapeTimeout stays under Prometheus's own, so that a server which hangs is reported as down.
const scrapeTimeout = 3 * time.Second

var (
	serverUp      = gauge("doorbuster_server_up", "Whether this process could read the server just now.", "server")
	queuedClaims  = gauge("doorbuster_queue_claims", "Claims that are not in the ledger yet.", "lane")
	queueAge      = gauge("doorbuster_queue_age_seconds", "Age of the oldest item in the queue.", "lane")
	liveInstances = gauge("doorbuster_instances", "APIs and workers that send heartbeats.", "role")
	memoryUsed    = gauge("doorbuster_redis_memory_bytes", "Memory in use on the fullest primary.")
	memoryLimit   = gauge("doorbuster_redis_memory_limit_bytes", "That primary's maxmemory, or else its machine's memory.")
	opsWaiting    = gauge("doorbuster_outstanding_ops", "Changes to live stock that are committed and not in Redis yet.")
	opsAge        = gauge("doorbuster_outstanding_ops_age_seconds", "Age of the oldest of them.")
	deadLetters   = gauge("doorbuster_dead_letters", "Queue items that could not be recorded.")
	feedLag       = gauge("doorbuster_feed_lag_seconds", "Age of the oldest row of the feed that the reader has not come to.", "reader")
	feedFailures  = gauge("doorbuster_feed_failures", "Rows of the feed that the reader could not handle.", "reader")
	webhookWait   = gauge("doorbuster_webhook_wait_seconds", "Age of the oldest delivery that no receiver has accepted yet.")
	mailsWaiting  = gauge("doorbuster_mails_waiting", "Mails in the outbox, counted up to 10,000.")
	mailDown      = gauge("doorbuster_mail_down", "Whether mail is not going out.")
	stopped       = gauge("doorbuster_stopped", "Whether sales and checkout wait for `doorbuster resume`.")
	setAside      = gauge("doorbuster_set_aside_units", "Units of unarchived coupons that are kept off sale, since they may have been shown.")
)

func gauge(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc(name, help, labels, nil)
}

// Vitals measures the whole installation at each scrape. Every API and worker
// reports the same figures, so that any survivor can raise the alarm. The
// figures of a server that does not answer are left out, and never stale.
type Vitals struct {
	DB          store.Querier
	Redis       *store.Redis
	WebhookWait WebhookWait
	ReadMail    ReadMail
}

// Describe implements prometheus.Collector.
func (Vitals) Describe(descs chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{
		serverUp, queuedClaims, queueAge, liveInstances, memoryUsed, memoryLimit, opsWaiting, opsAge, deadLetters, setAside,
		feedLag, feedFailures, webhookWait, mailsWaiting, mailDown, stopped,
	} {
		descs <- desc
	}
}

type scrape chan<- prometheus.Metric

func (s scrape) set(desc *prometheus.Desc, value float64, labels ...string) {
	s <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}

// Collect implements prometheus.Collector.
func (v Vitals) Collect(metrics chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), scrapeTimeout)
	defer cancel()
	var reading sync.WaitGroup
	for server, collect := range map[string]func(context.Context, scrape) error{"redis": v.collectRedis, "postgres": v.collectPostgres} {
		reading.Go(func() {
			scrape(metrics).set(serverUp, oneIf(collect(ctx, metrics) == nil), server)
		})
	}
	reading.Wait()
}

func (v Vitals) collectRedis(ctx context.Context, s scrape) error {
	primaries, err := readPrimaries(ctx, v.Redis)
	if err != nil {
		return err
	}
	used, limit := fullest(primaries)
	if used > 0 { // or the server does not tell
		s.set(memoryUsed, used)
	}
	if limit > 0 {
		s.set(memoryLimit, limit)
	}
	backlogs, err := readBacklogs(ctx, v.Redis)
	if err != nil {
		return err
	}
	for lane := range stock.Lanes {
		s.set(queuedClaims, float64(backlogs[lane].claims), strconv.Itoa(lane))
		s.set(queueAge, backlogs[lane].age.Seconds(), strconv.Itoa(lane))
	}
	instances, err := fleet.List(ctx, v.Redis)
	if err != nil {
		return err
	}
	for _, role := range []fleet.Role{fleet.API, fleet.Worker} {
		s.set(liveInstances, float64(countRole(instances, role)), string(role))
	}
	return nil
}

func fullest(primaries []primary) (used, limit float64) {
	for _, p := range primaries {
		if u, l := p.memory(); float64(u)*limit >= used*float64(l) {
			used, limit = float64(u), float64(l)
		}
	}
	return used, limit
}

func (v Vitals) collectPostgres(ctx context.Context, s scrape) error {
	work, err := readUnfinished(ctx, v.DB)
	if err != nil {
		return err
	}
	s.set(opsWaiting, float64(work.ops))
	s.set(opsAge, work.opsAge.Seconds())
	s.set(deadLetters, float64(work.deadLetters))
	status, err := era.ReadStatus(ctx, v.DB)
	if err != nil {
		return err
	}
	s.set(stopped, oneIf(status.State != era.Running))
	aside, err := ledger.CountAllAside(ctx, v.DB)
	if err != nil {
		return err
	}
	s.set(setAside, float64(aside))
	_, wait, err := v.WebhookWait(ctx, v.DB)
	if err != nil {
		return err
	}
	s.set(webhookWait, wait.Seconds())
	mail, err := v.ReadMail(ctx, v.DB)
	if err != nil {
		return err
	}
	s.set(mailsWaiting, float64(mail.Waiting))
	s.set(mailDown, oneIf(mail.Trouble != ""))
	lags, err := feed.Lags(ctx, v.DB)
	if err != nil {
		return err
	}
	for _, lag := range lags {
		s.set(feedLag, lag.Age.Seconds(), lag.Reader)
		s.set(feedFailures, float64(lag.Failures), lag.Reader)
	}
	return nil
}

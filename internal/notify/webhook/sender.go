package webhook

import (
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"doorbuster/internal/kit/loop"
	"doorbuster/internal/store"
	"doorbuster/internal/store/crypt"
)

const (
	// roundSize is how many requests one endpoint gets at once.
	roundSize = 8
	// An endpoint at which nothing gets through rests, and then gets one request at a
	// time. Each delivery backs off as well, so one that it keeps refusing holds up no other.
	firstBackoff       = time.Second
	maxEndpointBackoff = 30 * time.Second
	maxDeliveryBackoff = 15 * time.Minute
	giveUpAfter        = 72 * time.Hour

	grace         = 20 * time.Second
	recordTimeout = 2 * time.Second
	maxErrorText  = 300
)

var attempts = promauto.NewCounterVec(prometheus.CounterOpts{
	Name: "doorbuster_webhook_attempts_total", Help: "Requests to webhooks, by what the delivery then was: delivered, pending or failed.",
}, []string{"status"})

// Sender posts the deliveries that are due, in rounds. A round holds a lease on
// its webhook and no connection to PostgreSQL, so a slow endpoint delays only
// itself, and the rounds of a worker that died are taken over.
type Sender struct {
	db     *pgxpool.Pool
	traces store.Traces
	client *http.Client
	log    *slog.Logger
	due    loop.Signal
	rounds sync.WaitGroup
	stop   chan struct{} // closed to cut the rounds off
}

// NewSender returns a sender that gives each request timeout to be answered.
func NewSender(db *pgxpool.Pool, targets Targets, timeout time.Duration, log *slog.Logger) *Sender {
	return &Sender{db: db, client: newClient(targets, timeout), log: log, due: loop.NewSignal(), stop: make(chan struct{})}
}

// Trace lets deliveries show in the traces of their claims. Call it before the first pass.
func (s *Sender) Trace(traces store.Traces) { s.traces = traces }

// Due is signalled when a pass may find work.
func (s *Sender) Due() <-chan struct{} { return s.due }

// Wait returns when no round is under way, and closes the connections that they left.
// Requests that are still unanswered after grace are cut off, and count as never made.
func (s *Sender) Wait() {
	defer time.AfterFunc(grace, func() { close(s.stop) }).Stop()
	s.rounds.Wait()
	s.client.CloseIdleConnections()
}

type endpoint struct {
	ID       int64
	URL      string
	Secrets  []string
	Failures int

	storedURL string // by which a later edit is noticed
}

// outgoing is a delivery during an attempt.
type outgoing struct {
	ID        int64
	Body      []byte
	Attempts  int
	CreatedAt time.Time
	LastTry   bool

	status int           // zero if no answer came
	wait   time.Duration // that the endpoint asked for
	err    error
}

// Pass starts a round for each webhook that has something due. The rounds outlast ctx: see Wait.
func (s *Sender) Pass(ctx context.Context) (more bool, err error) {
	rows, _ := s.db.Query(ctx, `UPDATE webhooks SET rests_until = now() + $1::interval WHERE id IN (
			SELECT id FROM webhooks w WHERE NOT paused AND rests_until <= now() AND EXISTS (
				SELECT FROM webhook_deliveries WHERE webhook_id = w.id AND status = 'pending' AND next_attempt_at <= now())
			FOR NO KEY UPDATE SKIP LOCKED)
		RETURNING id, url, array_remove(ARRAY[secret, CASE WHEN old_secret_until > now() THEN old_secret END], NULL), failures`, s.client.Timeout+recordTimeout)
	leased, err := crypt.Collect(rows, scanEndpoint)
	if err != nil {
		return false, fmt.Errorf("lease webhooks: %w", err)
	}
	for _, to := range leased {
		s.rounds.Go(func() {
			ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
			defer cancel()
			go func() {
				select {
				case <-s.stop:
					cancel()
				case <-ctx.Done():
				}
			}()
			if err := s.round(ctx, to); err != nil && ctx.Err() == nil {
				s.log.Warn("a round of deliveries broke off and will be repeated", "webhook", to.ID, "error", err)
			}
			s.due.Raise()
		})
	}
	return false, nil
}

func (s *Sender) round(ctx context.Context, to endpoint) error {
	size := roundSize
	if to.Failures > 0 {
		size = 1
	}
	rows, _ := s.db.Query(ctx, `SELECT id, body, attempts, created_at, queued_at < now() - $3::interval FROM webhook_deliveries
		WHERE webhook_id = $1 AND status = 'pending' AND next_attempt_at <= now() ORDER BY next_attempt_at, id LIMIT $2`, to.ID, size, giveUpAfter)
	deliveries, err := pgx.CollectRows(rows, pgx.RowToStructByPos[outgoing])
	if err != nil {
		return err
	}
	var posts sync.WaitGroup
	for i := range deliveries {
		p := &deliveries[i]
		posts.Go(func() { p.err = s.post(ctx, to, p) })
	}
	posts.Wait()
	deliveries = slices.DeleteFunc(deliveries, func(p outgoing) bool { return p.err != nil && ctx.Err() != nil })

	var rest time.Duration
	if len(deliveries) == 0 || slices.ContainsFunc(deliveries, func(p outgoing) bool { return p.err == nil }) {
		to.Failures = 0
	} else {
		rest = backoff(to.Failures, maxEndpointBackoff)
		to.Failures++
		if to.Failures == 1 {
			s.log.Warn("a webhook is failing and will be retried", "webhook", to.ID, "error", deliveries[0].err)
		}
	}
	return s.recordRound(ctx, to, rest, deliveries)
}

// recordRound records a round and ends its lease, also while the worker stops.
func (s *Sender) recordRound(ctx context.Context, to endpoint, rest time.Duration, deliveries []outgoing) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), recordTimeout)
	defer cancel()
	gone := false
	for _, p := range deliveries {
		attempts.WithLabelValues(p.outcome()).Inc()
		rest, gone = max(rest, p.wait), gone || p.status == http.StatusGone
	}
	return store.Tx(ctx, s.db, func(tx pgx.Tx) error {
		var b pgx.Batch
		b.Queue(`UPDATE webhooks SET failures = $2, rests_until = now() + $3::interval, paused = paused OR $4 AND url = $5 WHERE id = $1`,
			to.ID, to.Failures, rest, gone, to.storedURL)
		for _, p := range deliveries {
			b.Queue(`UPDATE webhook_deliveries SET status = $2, attempts = attempts + 1, last_attempt_at = now(), last_status = $3, last_error = $4,
				next_attempt_at = CASE $2 WHEN 'pending' THEN now() + $5::interval END WHERE id = $1 AND status = 'pending'`,
				p.ID, p.outcome(), p.status, p.errorText(), backoff(p.Attempts, maxDeliveryBackoff))
		}
		return tx.SendBatch(ctx, &b).Close()
	})
}

func (p outgoing) outcome() string {
	switch {
	case p.err == nil:
		return "delivered"
	case p.LastTry:
		return "failed"
	default:
		return "pending"
	}
}

// errorText may quote the endpoint, whose bytes PostgreSQL need not accept.
func (p outgoing) errorText() string {
	if p.err == nil {
		return ""
	}
	return strings.ToValidUTF8(strings.ReplaceAll(fmt.Sprintf("%.*v", maxErrorText, p.err), "\x00", ""), "")
}

// backoff doubles with each earlier failure, up to a limit, less up to a quarter at random.
func backoff(failures int, limit time.Duration) time.Duration {
	const noOverflow = 20
	d := min(firstBackoff<<min(failures, noOverflow), limit)
	return d - rand.N(d/4)
}

package mail

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"doorbuster/internal/auth/ratelimit"
	"doorbuster/internal/kit/crashpoint"
	"doorbuster/internal/kit/loop"
)

// Couriers is how many couriers a worker has, and so how many connections to the mail server.
const Couriers = 4

const (
	// horizon is how far ahead a courier takes a turn under the rate. It is longer than the rest of an idle courier, so no turn goes unused.
	horizon = 2 * time.Second
	// lease is how long a mail stays with a courier that has died. A living one is done by then, since every step has a deadline.
	lease = 2 * time.Minute
	// maxPerConnection stays within what servers commonly allow.
	maxPerConnection = 100

	firstRetry     = 5 * time.Second
	maxRetry       = 10 * time.Minute
	maxOutageRetry = time.Minute
	giveUpAfter    = 3 * 24 * time.Hour
)

var tries = promauto.NewCounterVec(prometheus.CounterOpts{
	Name: "doorbuster_mail_attempts_total", Help: "Turns of mails in the outbox, by the status that each left its mail in.",
}, []string{"status"})

// Courier sends the outbox's mails one at a time, on a connection that it keeps while there are more. Any number may run, in any
// number of workers: each mail is leased to one of them, and all keep to one rate. A courier is for one goroutine.
type Courier struct {
	db     *pgxpool.Pool
	mailer *Mailer
	gap    time.Duration // between two mails of the whole installation

	connection *connection
	carried    int      // on that connection
	unrecorded *outcome // it is kept until PostgreSQL has it, or the mail would go twice
}

// NewCourier returns a courier, which the caller closes.
func NewCourier(db *pgxpool.Pool, mailer *Mailer, rate ratelimit.Rate) *Courier {
	c := &Courier{db: db, mailer: mailer}
	if !rate.IsOff() {
		c.gap = rate.Per / time.Duration(rate.Count)
	}
	return c
}

// Close ends the courier's connection, if it has one.
func (c *Courier) Close() {
	if c.connection != nil {
		c.connection.close()
	}
	c.connection, c.carried = nil, 0
}

// outcome is what one turn has made of a mail.
type outcome struct {
	mail   Mail
	status Status
	detail string
	retry  time.Duration // if it still waits
	tried  bool          // the server had a part in it
	err    error
}

// Pass gives one mail its turn.
func (c *Courier) Pass(ctx context.Context) (more bool, err error) {
	if err := c.record(ctx); err != nil {
		return false, err
	}
	m, wait, err := c.take(ctx)
	if err != nil {
		c.Close()
		if errors.Is(err, pgx.ErrNoRows) {
			return false, nil
		}
		return false, fmt.Errorf("take a mail from the outbox: %w", err)
	}
	loop.Sleep(ctx, wait)
	o, err := c.deliver(ctx, m)
	if err != nil {
		o = outcome{mail: m, detail: "it could not be written"}.later(maxRetry)
	}
	crashpoint.Reach("mail.sent")
	c.unrecorded = &o
	return true, errors.Join(err, c.record(ctx))
}

// take leases the most urgent mail that is due, if the rate allows one soon, and returns how long to wait for its turn.
func (c *Courier) take(ctx context.Context) (m Mail, wait time.Duration, err error) {
	rows, _ := c.db.Query(ctx, `
		WITH due AS (
			SELECT id AS due_id FROM mails WHERE status = 'waiting' AND next_at <= now() ORDER BY urgency, next_at LIMIT 1 FOR UPDATE SKIP LOCKED
		), turn AS (
			UPDATE mail_server SET free_at = greatest(free_at, now()) + $1::interval
			WHERE free_at < now() + $2::interval AND EXISTS (SELECT FROM due) RETURNING free_at - $1::interval - now() AS wait
		)
		UPDATE mails SET attempts = attempts + 1, next_at = now() + $3::interval
		WHERE id = (SELECT due_id FROM due, turn) RETURNING `+mailColumns+`, (SELECT wait FROM turn)`, c.gap, horizon, lease)
	taken, err := pgx.CollectOneRow(rows, pgx.RowToStructByPos[struct {
		Mail
		Wait time.Duration
	}])
	return taken.Mail, taken.Wait, err
}

// deliver connects before it reads the ledger, so that a slow greeting cannot make the news stale.
func (c *Courier) deliver(ctx context.Context, m Mail) (outcome, error) {
	if c.connection == nil {
		connection, err := c.mailer.Server.connect(ctx)
		if err != nil {
			return judge(m, err, Letter{}), nil
		}
		c.connection = connection
	}
	reading, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	n, err := readNews(reading, c.db, m)
	if err != nil {
		return outcome{}, err
	}
	if why := n.outdated(time.Now()); why != "" {
		return outcome{mail: m, status: StatusDropped, detail: why}, nil
	}
	letter := c.mailer.letterOf(&n)
	message, err := c.mailer.render(letter)
	if err != nil {
		return outcome{}, err
	}
	err = c.connection.send(ctx, message)
	reused := c.carried > 0
	if c.carried++; c.carried == maxPerConnection || err != nil && faultOf(err).ofServer() {
		c.Close()
	}
	if reused && err != nil && faultOf(err) == serverFault { // many servers end a session after some mails, and that is no outage
		return outcome{mail: m, status: StatusWaiting, detail: describe(err, letter)}, nil
	}
	return judge(m, err, letter), nil
}

// judge decides what follows from the server's answer.
func judge(m Mail, err error, letter Letter) outcome {
	o := outcome{mail: m, status: StatusSent, tried: true, err: err}
	if err == nil {
		return o
	}
	o.detail = describe(err, letter)
	switch faultOf(err) {
	case refusal:
		o.status = StatusRefused
	case silence:
		o.status = StatusUnconfirmed
	case deferral:
		return o.later(maxRetry)
	case serverFault:
		return o.later(maxOutageRetry)
	}
	return o
}

// later gives the mail another turn, after a wait that doubles with each attempt. It gives up a mail that is too old.
func (o outcome) later(longest time.Duration) outcome {
	const maxDoublings = 10
	o.status, o.retry = StatusWaiting, min(firstRetry<<min(o.mail.Attempts-1, maxDoublings), longest)
	if time.Since(o.mail.CreatedAt) > giveUpAfter {
		o.status = StatusFailed
	}
	return o
}

// record stores the last outcome, even while the worker stops.
func (c *Courier) record(ctx context.Context) error {
	o := c.unrecorded
	if o == nil {
		return nil
	}
	stopping := ctx.Err() != nil
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), notePatience)
	defer cancel()
	var batch pgx.Batch
	batch.Queue(`UPDATE mails SET status = $2, detail = $3, next_at = now() + $4::interval, ended_at = CASE WHEN $2 <> 'waiting' THEN now() END
		WHERE id = $1 AND status = 'waiting'`, o.mail.ID, o.status, o.detail, o.retry)
	if o.tried && !stopping {
		noteServer(&batch, o.err, o.detail)
		batch.Queue(pauseIfFailing, minPause, maxPause)
	}
	switch {
	case o.status == StatusRefused:
		batch.Queue(`UPDATE mail_server SET refusals = refusals + 1`)
	case faultOf(o.err) == deferral:
		noteDeferral(&batch, o.mail.Attempts == 1)
	}
	if err := c.db.SendBatch(ctx, &batch).Close(); err != nil {
		return fmt.Errorf("record what became of a mail: %w", err)
	}
	tries.WithLabelValues(string(o.status)).Inc()
	c.unrecorded = nil
	return nil
}

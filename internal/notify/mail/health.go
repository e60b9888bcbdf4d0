package mail

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"doorbuster/internal/admin/doctor"
	"doorbuster/internal/store"
)

const (
	// notePatience bounds the writing of what became of a mail.
	notePatience = 2 * time.Second
	// After a failure the server is left alone for half as long as it has been failing, within these bounds.
	minPause, maxPause = 4 * time.Second, time.Minute
	// stalledAfter is how long mails may be due with no courier taking any.
	stalledAfter = 2 * time.Minute
	// manyRefusals in a row suggest that the server refuses the sender, and not the recipients.
	manyRefusals = 10
	// manyDeferrals in a row are a trouble once they have gone on for deferredFor, which is longer than greylisting commonly lasts.
	manyDeferrals = 3
	deferredFor   = 10 * time.Minute
	// deferralMemory ends a run of deferrals that nothing has added to. It outlasts the wait for a retry.
	deferralMemory = maxRetry + 5*time.Minute
	maxCounted     = 10_000
)

// noteServer queues the statement that stores what an answer says of the server.
func noteServer(batch *pgx.Batch, err error, detail string) {
	switch {
	case err == nil:
		batch.Queue(`UPDATE mail_server SET failure = '', failing_since = NULL, refusals = 0, deferrals = 0 WHERE failure <> '' OR refusals + deferrals > 0`)
	case faultOf(err).ofServer():
		batch.Queue(`UPDATE mail_server SET failure = $1, failing_since = coalesce(failing_since, now())`, detail)
	default:
		batch.Queue(`UPDATE mail_server SET failure = '', failing_since = NULL WHERE failure <> ''`)
	}
}

// noteDeferral queues the statements that add to the run of deferrals. A retry only keeps the run going, since one full mailbox says nothing of the server.
func noteDeferral(batch *pgx.Batch, firstTry bool) {
	batch.Queue(`UPDATE mail_server SET deferred_at = now(), deferrals = CASE WHEN deferred_at > now() - $1::interval THEN deferrals ELSE 0 END`, deferralMemory)
	if firstTry {
		batch.Queue(`UPDATE mail_server SET deferrals = deferrals + 1, deferring_since = CASE WHEN deferrals = 0 THEN now() ELSE deferring_since END`)
	}
}

// pauseIfFailing keeps the couriers and [Mailer.Watch] from a server that has just failed.
const pauseIfFailing = `UPDATE mail_server
	SET free_at = greatest(free_at, now() + least(greatest((now() - failing_since) / 2, $1::interval), $2::interval)) WHERE failure <> ''`

// note lets health know what came of a letter that did not go through the outbox. A caller who has left says nothing of the server.
// It pauses no courier, since any stranger can ask for a sign-in mail to an address that the server is slow to check.
func (m *Mailer) note(ctx context.Context, err error, letter Letter) {
	if m.DB == nil || errors.Is(ctx.Err(), context.Canceled) {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), notePatience)
	defer cancel()
	var batch pgx.Batch
	noteServer(&batch, err, describe(err, letter))
	if faultOf(err) == deferral {
		noteDeferral(&batch, true)
	}
	_ = m.DB.SendBatch(ctx, &batch).Close() // the next letter is noted too
}

// Watch tries a server that has failed, if no mail waits that would, so that health learns when it is back.
func (m *Mailer) Watch(ctx context.Context) (more bool, err error) {
	var due bool
	err = m.DB.QueryRow(ctx, `SELECT failure <> '' AND free_at <= now() AND NOT EXISTS (SELECT FROM mails WHERE status = 'waiting') FROM mail_server`).Scan(&due)
	if err != nil {
		return false, fmt.Errorf("read how the mail server is: %w", err)
	}
	if !due {
		return false, nil
	}
	m.note(ctx, m.Try(ctx), Letter{})
	if _, err := m.DB.Exec(ctx, pauseIfFailing, minPause, maxPause); err != nil {
		return false, fmt.Errorf("put off the next try of the mail server: %w", err)
	}
	return false, nil
}

// State tells the doctor how mail stands.
func State(ctx context.Context, db store.Querier) (state doctor.MailState, err error) {
	var failure string
	var refusals int
	var stalled, deferring bool
	err = db.QueryRow(ctx, `SELECT failure, refusals, (SELECT count(*) FROM (SELECT FROM mails WHERE status = 'waiting' LIMIT $2) counted),
		free_at < now() - $1::interval AND EXISTS (SELECT FROM mails WHERE status = 'waiting' AND next_at < now() - $1::interval),
		deferrals >= $3 AND deferred_at >= deferring_since + $4::interval AND deferred_at > now() - $5::interval
		FROM mail_server`, stalledAfter, maxCounted, manyDeferrals, deferredFor, deferralMemory).Scan(&failure, &refusals, &state.Waiting, &stalled, &deferring)
	switch {
	case err != nil:
		return state, fmt.Errorf("read how mail stands: %w", err)
	case stalled:
		state.Trouble = "mails wait, and no worker with the mail settings takes them"
	case failure != "":
		state.Trouble = failure
	case refusals >= manyRefusals:
		state.Trouble = fmt.Sprintf("the mail server has refused the last %d mails", refusals)
	case deferring:
		state.Trouble = "the mail server has put off every mail for ten minutes; a user's mails in Find, or the API's log, show its reason"
	}
	return state, nil
}

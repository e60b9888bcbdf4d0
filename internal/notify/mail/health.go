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
	maxCounted   = 10_000
)

// noteServer queues the statement that stores what an answer says of the server. A failure pauses every courier.
func noteServer(batch *pgx.Batch, err error, detail string) {
	switch {
	case err == nil:
		batch.Queue(`UPDATE mail_server SET failure = '', failing_since = NULL, refusals = 0 WHERE failure <> '' OR refusals > 0`)
	case faultOf(err).ofServer():
		batch.Queue(`UPDATE mail_server SET failure = $1, failing_since = coalesce(failing_since, now()),
			free_at = greatest(free_at, now() + least(greatest((now() - failing_since) / 2, $2::interval), $3::interval))`, detail, minPause, maxPause)
	default:
		batch.Queue(`UPDATE mail_server SET failure = '', failing_since = NULL WHERE failure <> ''`)
	}
}

// note lets health know what came of a letter that did not go through the outbox. A caller who has left says nothing of the server.
func (m *Mailer) note(ctx context.Context, err error, letter Letter) {
	if m.DB == nil || errors.Is(ctx.Err(), context.Canceled) {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), notePatience)
	defer cancel()
	var batch pgx.Batch
	noteServer(&batch, err, describe(err, letter))
	_ = m.DB.SendBatch(ctx, &batch).Close() // the next letter is noted too
}

// Watch tries a server that has failed, if no mail waits that would, so that health learns when it is back.
func (m *Mailer) Watch(ctx context.Context) (more bool, err error) {
	var due bool
	err = m.DB.QueryRow(ctx, `SELECT failure <> '' AND free_at <= now() AND NOT EXISTS (SELECT FROM mails WHERE status = 'waiting') FROM mail_server`).Scan(&due)
	if err != nil {
		return false, fmt.Errorf("read how the mail server is: %w", err)
	}
	if due {
		m.note(ctx, m.Try(ctx), Letter{})
	}
	return false, nil
}

// State tells the doctor how mail stands.
func State(ctx context.Context, db store.Querier) (state doctor.MailState, err error) {
	var failure string
	var refusals int
	var stalled bool
	err = db.QueryRow(ctx, `SELECT failure, refusals, (SELECT count(*) FROM (SELECT FROM mails WHERE status = 'waiting' LIMIT $2) counted),
		free_at < now() - $1::interval AND EXISTS (SELECT FROM mails WHERE status = 'waiting' AND next_at < now() - $1::interval)
		FROM mail_server`, stalledAfter, maxCounted).Scan(&failure, &refusals, &state.Waiting, &stalled)
	switch {
	case err != nil:
		return state, fmt.Errorf("read how mail stands: %w", err)
	case stalled:
		state.Trouble = "mails wait, and no worker with the mail settings takes them"
	case failure != "":
		state.Trouble = failure
	case refusals >= manyRefusals:
		state.Trouble = fmt.Sprintf("the mail server has refused the last %d mails", refusals)
	}
	return state, nil
}

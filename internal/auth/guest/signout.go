package guest

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"doorbuster/internal/auth"
	"doorbuster/internal/kit/loop"
	"doorbuster/internal/store"
	"doorbuster/internal/store/erasure"
)

const (
	// RefreshEvery is how often each API must call Refresh.
	RefreshEvery = 500 * time.Millisecond
	// signOutDelay is the time in which every API that reaches PostgreSQL learns of a sign-out.
	signOutDelay = 3 * RefreshEvery
)

// signOuts is a process's copy of the erasures whose tokens have not all expired. Times are in microseconds.
type signOuts struct {
	latest int64
	times  map[erasure.Digest]int64
}

// Refresh reads the sign-outs, if there is a new one. They are stamped in the order of their commits.
func (t *Tokens) Refresh(ctx context.Context) (more bool, err error) {
	next := &signOuts{times: map[erasure.Digest]int64{}}
	var mailbox []byte
	var at time.Time
	rows, _ := t.db.Query(ctx, `SELECT mailbox, signed_out_at FROM guest_sign_outs WHERE (SELECT max(signed_out_at) FROM guest_sign_outs) <> $1`,
		time.UnixMicro(t.signOuts.Load().latest))
	_, err = pgx.ForEachRow(rows, []any{&mailbox, &at}, func() error {
		next.latest, next.times[erasure.Digest(mailbox)] = max(next.latest, at.UnixMicro()), at.UnixMicro()
		return nil
	})
	if err != nil {
		return false, fmt.Errorf("read which guests were erased: %w", err)
	}
	if next.latest != 0 {
		t.signOuts.Store(next)
	}
	return false, nil
}

// Watch returns a function that reports whether a guest has been signed out since this call.
func (t *Tokens) Watch(user string) (signedOut func() bool) {
	mailbox, since := t.digests.Digest(user), t.signOuts.Load().latest
	return func() bool { return t.signOuts.Load().times[mailbox] > since }
}

// SignOut ends a user's PINs and guest's tokens, and returns once the APIs have had the time to learn
// that. It comes before an erasure, so that no token can store the address again behind it.
func SignOut(ctx context.Context, db store.Beginner, user string) error {
	if !isMailbox(user) {
		return nil
	}
	var record *Record
	err := store.Tx(ctx, db, func(tx pgx.Tx) (err error) {
		if err := endPINs(ctx, tx, user); err != nil {
			return err
		}
		if record, err = RecordOf(ctx, tx, user); err != nil || record == nil {
			return err
		}
		return endTokens(ctx, tx, user)
	})
	if err == nil && record != nil && !loop.Sleep(ctx, signOutDelay) {
		return ctx.Err()
	}
	return err
}

// Erase forgets that a user is a guest, and ends their PINs and tokens. Their mails still count toward the limits.
func Erase(ctx context.Context, tx pgx.Tx, user string) error {
	if !isMailbox(user) {
		return nil
	}
	if err := endPINs(ctx, tx, user); err != nil {
		return err
	}
	if err := endTokens(ctx, tx, user); err != nil {
		return err
	}
	if _, err := tx.Exec(ctx, `DELETE FROM guests WHERE mailbox = erasure_digest($1)`, user); err != nil {
		return fmt.Errorf("erase a guest: %w", err)
	}
	return nil
}

func isMailbox(user string) bool {
	mailbox, err := auth.Mailbox(user)
	return err == nil && mailbox == user
}

// endPINs waits for a PIN that is being used, so that its token is older than whatever the transaction does next.
func endPINs(ctx context.Context, tx pgx.Tx, user string) error {
	if _, err := tx.Exec(ctx, `UPDATE guest_sign_ins SET pin = NULL, link = NULL WHERE mailbox = erasure_digest($1) AND pin IS NOT NULL`, user); err != nil {
		return fmt.Errorf("end a guest's PINs: %w", err)
	}
	return nil
}

func endTokens(ctx context.Context, tx pgx.Tx, user string) error {
	if err := takeTurn(ctx, tx); err != nil {
		return err
	}
	_, err := tx.Exec(ctx, `INSERT INTO guest_sign_outs (mailbox, was_guest, signed_out_at)
		SELECT digest, EXISTS (SELECT FROM guests WHERE mailbox = digest), clock_timestamp() FROM erasure_digest($1) AS digest
		ON CONFLICT (mailbox) DO UPDATE SET signed_out_at = excluded.signed_out_at, was_guest = excluded.was_guest OR guest_sign_outs.was_guest`, user)
	if err != nil {
		return fmt.Errorf("end a guest's tokens: %w", err)
	}
	return nil
}

package mail

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"doorbuster/internal/admin/support"
	"doorbuster/internal/auth"
	"doorbuster/internal/kit/page"
	"doorbuster/internal/kit/problem"
	"doorbuster/internal/store"
	"doorbuster/internal/store/erasure"
)

// Kind is the news that a mail has.
type Kind string

// The kinds of mail.
const (
	Claimed Kind = "claimed"
	Held    Kind = "held"
	Won     Kind = "won"
	WonHeld Kind = "won_held" // a win that must be paid for
	Lost    Kind = "lost"
	Expired Kind = "expired"
)

// urgency puts mails with a deadline first, and keeps a crowd of losers from holding up anybody's code.
var urgency = map[Kind]int{Held: 0, WonHeld: 0, Claimed: 1, Won: 1, Lost: 2, Expired: 2}

// Status is what has become of a mail.
type Status string

// The statuses. Only a mail that waits is tried again.
const (
	StatusWaiting     Status = "waiting"
	StatusSent        Status = "sent"
	StatusRefused     Status = "refused"
	StatusDropped     Status = "dropped"     // it was no longer true when its turn came
	StatusUnconfirmed Status = "unconfirmed" // the server got it, and did not say whether it took it
	StatusFailed      Status = "failed"      // it was given up
)

// Mail is a row of the outbox. It holds no code.
type Mail struct {
	ID        int64      `json:"id,string"`
	User      string     `json:"user_id" doc:"Also the address."`
	Coupon    string     `json:"coupon_id"`
	Claim     int64      `json:"claim_id,string,omitzero"`
	Kind      Kind       `json:"kind" enum:"claimed,held,won,won_held,lost,expired"`
	Status    Status     `json:"status" enum:"waiting,sent,refused,dropped,unconfirmed,failed" doc:"sent means that the mail server has taken it."`
	Attempts  int        `json:"attempts"`
	Detail    string     `json:"detail,omitzero" doc:"Why it was not sent, or not yet."`
	Key       string     `json:"key" doc:"Its Message-ID, before the @."`
	CreatedAt time.Time  `json:"created_at"`
	EndedAt   *time.Time `json:"ended_at,omitzero"`
}

const mailColumns = `id, user_id, coupon_id, claim_id, kind, status, attempts, detail, key, created_at, ended_at`

// Outbox shows staff the mails, and sends one again.
type Outbox struct{ DB *pgxpool.Pool }

// List returns a page of a user's mails about the coupons in a scope, newest first.
func (o Outbox) List(ctx context.Context, scope auth.Scope, user string, req page.Request) (page.Page[Mail], error) {
	if err := auth.CheckUser(user); err != nil {
		return page.Page[Mail]{}, err
	}
	before, err := page.After(req, int64(math.MaxInt64))
	if err != nil {
		return page.Page[Mail]{}, err
	}
	rows, _ := o.DB.Query(ctx, `SELECT `+mailColumns+` FROM mails WHERE user_id = $1 AND id < $2 AND coupon_id LIKE ANY($4) ORDER BY id DESC LIMIT $3`,
		user, before, req.Fetch(), scope.Like())
	mails, err := pgx.CollectRows(rows, pgx.RowToStructByPos[Mail])
	if err != nil {
		return page.Page[Mail]{}, fmt.Errorf("list a user's mails: %w", err)
	}
	return page.Of(req, mails, func(m Mail) int64 { return m.ID }), nil
}

// CouponOf returns the id of the coupon that a mail is about.
func (o Outbox) CouponOf(ctx context.Context, id int64) (string, error) {
	m, err := queryMail(ctx, o.DB, `SELECT `+mailColumns+` FROM mails WHERE id = $1`, id)
	if errors.Is(err, pgx.ErrNoRows) {
		return "", problem.New(problem.NotFound, "there is no mail %d", id)
	}
	return m.Coupon, err
}

// Resend puts a copy of a mail ahead of the others. The copy has a Message-ID of its own, or a mailbox that has the first would hide it.
func (o Outbox) Resend(ctx context.Context, r support.Request, id int64) (again Mail, repeat bool, err error) {
	const action = "mail.resend"
	name, err := r.Name(action, strconv.FormatInt(id, 10))
	if err != nil {
		return again, false, err
	}
	err = store.Tx(ctx, o.DB, func(tx pgx.Tx) error {
		first, err := queryMail(ctx, tx, `SELECT `+mailColumns+` FROM mails WHERE id = $1 FOR UPDATE`, id)
		if errors.Is(err, pgx.ErrNoRows) {
			return problem.New(problem.NotFound, "there is no mail %d", id)
		}
		if err != nil {
			return err
		}
		key := keyOf(first.Key, name)
		again, err = queryMail(ctx, tx, `SELECT `+mailColumns+` FROM mails WHERE key = $1`, key)
		if repeat = err == nil; !errors.Is(err, pgx.ErrNoRows) {
			return err
		}
		if again, err = insertCopy(ctx, tx, first, key); err != nil {
			return err
		}
		return r.Log(ctx, tx, action, first.Coupon, first.User, fmt.Sprintf("mail %d", id))
	})
	return again, repeat, err
}

func insertCopy(ctx context.Context, tx pgx.Tx, first Mail, key string) (Mail, error) {
	n, err := readNews(ctx, tx, first)
	if err != nil {
		return Mail{}, err
	}
	if why := n.outdated(time.Now()); why != "" {
		return Mail{}, problem.New(problem.WrongState, "this mail cannot be sent again: %s", why)
	}
	again, err := queryMail(ctx, tx, `INSERT INTO mails (key, user_id, coupon_id, claim_id, kind, urgency) SELECT $1, $2, $3, $4, $5, -1
		WHERE NOT EXISTS (SELECT FROM mails WHERE (user_id, coupon_id, claim_id, kind) = ($2, $3, $4, $5) AND status = 'waiting')
		RETURNING `+mailColumns, key, first.User, first.Coupon, first.Claim, first.Kind)
	if errors.Is(err, pgx.ErrNoRows) {
		return again, problem.New(problem.WrongState, "this mail is waiting to be sent already")
	}
	return again, err
}

func queryMail(ctx context.Context, db store.Querier, sql string, args ...any) (Mail, error) {
	rows, _ := db.Query(ctx, sql, args...)
	return pgx.CollectOneRow(rows, pgx.RowToStructByPos[Mail])
}

// Erase removes the subject's mails, sent or not. It first waits for any that is being copied, so that the copy goes too.
func Erase(ctx context.Context, tx pgx.Tx, s erasure.Subject) error {
	_, err := s.Exec(ctx, tx, `SELECT FROM mails WHERE {covered} FOR UPDATE`, `DELETE FROM mails WHERE {covered}`)
	return err
}

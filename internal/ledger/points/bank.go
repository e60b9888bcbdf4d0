package points

import (
	"context"
	"fmt"
	"math"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"doorbuster/internal/auth"
	"doorbuster/internal/kit/gather"
	"doorbuster/internal/kit/page"
	"doorbuster/internal/kit/problem"
	"doorbuster/internal/ledger/feed"
	"doorbuster/internal/store"
)

const (
	maxAmount = 1_000_000_000_000
	// maxBalance keeps a balance exact in a JavaScript number.
	maxBalance = 1000 * maxAmount
	maxRef     = 128
)

// Topic marks the feed's rows that hold the id of a user whose balance the shop has changed.
const Topic = "points"

// Movement is one change of a user's balance.
type Movement struct {
	ID        int64     `json:"id,string"`
	Amount    int64     `json:"amount" doc:"Negative for a debit."`
	Kind      string    `json:"kind" enum:"shop,import,claim,refund,check_in"`
	Ref       string    `json:"ref" doc:"The shop's reference, the claim's id, or the day of a check-in."`
	CreatedAt time.Time `json:"created_at"`
	By        string    `json:"by,omitzero" db:"-" doc:"Only for staff: who of them made it, for as long as the action log has that."`
	Reason    string    `json:"reason,omitzero" db:"-" doc:"Only for staff: the reason that was given."`
}

// Account is a user's balance.
type Account struct {
	User    string `json:"user_id"`
	Balance int64  `json:"balance"`
}

// Statement is an account with a page of its movements, newest first.
type Statement struct {
	Account
	page.Page[Movement]
}

// Bank changes and reads points for the shop and its users.
type Bank struct {
	db     *pgxpool.Pool
	purses *gather.Loader[string, Purse]
}

// NewBank returns a bank.
func NewBank(db *pgxpool.Pool) *Bank {
	b := &Bank{db: db}
	b.purses = gather.New(purseTimeout, b.readPurses)
	return b
}

// CheckRef says why the value of a field cannot be one of the shop's references.
func CheckRef(field, ref string) error {
	if ref == "" || len(ref) > maxRef || !utf8.ValidString(ref) || strings.ContainsFunc(ref, unicode.IsControl) {
		return problem.New(problem.Invalid, "%s must be 1 to %d bytes of UTF-8 without control characters", problem.Field(field), maxRef)
	}
	return nil
}

// Adjust credits a user, or debits them if amount is negative, once per ref.
func (b *Bank) Adjust(ctx context.Context, user string, amount int64, ref string) (Account, error) {
	return b.AdjustSealed(ctx, user, amount, ref, func(pgx.Tx) error { return nil })
}

// AdjustSealed is Adjust, and runs seal in the transaction of the change.
func (b *Bank) AdjustSealed(ctx context.Context, user string, amount int64, ref string, seal func(pgx.Tx) error) (Account, error) {
	if err := auth.CheckUser(user); err != nil {
		return Account{}, err
	}
	if err := CheckRef("ref", ref); err != nil {
		return Account{}, err
	}
	if amount == 0 || amount < -maxAmount || amount > maxAmount {
		return Account{}, problem.New(problem.Invalid, "{amount} must be from 1 to %d, or as far below zero for a debit", maxAmount)
	}
	account := Account{User: user}
	err := store.Tx(ctx, b.db, func(tx pgx.Tx) error { return account.adjust(ctx, tx, amount, ref, seal) })
	return account, err
}

func (a *Account) adjust(ctx context.Context, tx pgx.Tx, amount int64, ref string, seal func(pgx.Tx) error) error {
	var earlier int64
	var read pgx.Batch
	// The update changes nothing: it locks the row, so that the next statement sees every earlier movement.
	read.Queue(`INSERT INTO point_balances AS b VALUES ($1, 0) ON CONFLICT (user_id) DO UPDATE SET balance = b.balance RETURNING balance`,
		a.User).QueryRow(func(row pgx.Row) error { return row.Scan(&a.Balance) })
	read.Queue(`SELECT coalesce((SELECT amount FROM point_entries WHERE user_id = $1 AND kind = 'shop' AND ref = $2),
		(SELECT amount FROM `+erasedMovements("$1", "shop", "$2")+` LIMIT 1), 0)`,
		a.User, ref).QueryRow(func(row pgx.Row) error { return row.Scan(&earlier) })
	if err := tx.SendBatch(ctx, &read).Close(); err != nil {
		return fmt.Errorf("read an account: %w", err)
	}
	switch {
	case earlier == amount: // if that was before an erasure, the row that was just made must not keep the id
		_, err := tx.Exec(ctx, `DELETE FROM point_balances WHERE user_id = $1 AND balance = 0 AND NOT EXISTS (SELECT FROM point_entries WHERE user_id = $1)`, a.User)
		return err
	case earlier != 0:
		return problem.New(problem.RefReused, "this ref was used for an amount of %d; give each change a ref of its own", earlier)
	case a.Balance+amount < 0:
		return problem.New(problem.InsufficientPoints, "the user has only %d points", a.Balance)
	case amount > 0 && a.Balance+amount > maxBalance:
		return problem.New(problem.LimitReached, "a balance may be %d at most", maxBalance)
	}
	a.Balance += amount
	_, err := tx.Exec(ctx, `WITH entry AS (INSERT INTO point_entries (user_id, amount, kind, ref) VALUES ($1, $2, 'shop', $3))
		UPDATE point_balances SET balance = balance + $2 WHERE user_id = $1`, a.User, amount, ref)
	if err != nil {
		return fmt.Errorf("post points: %w", err)
	}
	if err := seal(tx); err != nil {
		return err
	}
	return feed.Append(ctx, tx, Topic, []byte(a.User))
}

// Statement returns a user's balance and history, as of one moment.
func (b *Bank) Statement(ctx context.Context, user string, req page.Request) (Statement, error) {
	before, err := page.After(req, int64(math.MaxInt64))
	if err != nil {
		return Statement{}, err
	}
	if err := auth.CheckUser(user); err != nil {
		return Statement{}, err
	}
	s := Statement{Account: Account{User: user}}
	err = pgx.BeginTxFunc(ctx, b.db, pgx.TxOptions{IsoLevel: pgx.RepeatableRead, AccessMode: pgx.ReadOnly}, func(tx pgx.Tx) error {
		balances, err := Balances(ctx, tx, []string{user})
		if err != nil {
			return err
		}
		rows, _ := tx.Query(ctx, `SELECT id, amount, kind, ref, created_at FROM point_entries
			WHERE user_id = $1 AND id < $2 ORDER BY id DESC LIMIT $3`, user, before, req.Fetch())
		movements, err := pgx.CollectRows(rows, pgx.RowToStructByPos[Movement])
		s.Balance, s.Page = balances[0], page.Of(req, movements, func(e Movement) int64 { return e.ID })
		return err
	})
	if err != nil {
		return Statement{}, fmt.Errorf("read a statement: %w", err)
	}
	return s, nil
}

package entry

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"

	"doorbuster/internal/coupon"
	"doorbuster/internal/kit/problem"
	"doorbuster/internal/ledger"
	"doorbuster/internal/store"
)

// ErrEdited means that the coupon was edited after the gate had judged an application.
var ErrEdited = problem.New(problem.Unavailable, "the coupon has just been edited; send the same request again")

var (
	errCapReached  = problem.New(problem.CapReached, "this coupon has as many entries from your network as it allows")
	errBeingServed = problem.New(problem.Unavailable, "this entry's turn has just come; look at it again in a moment")
)

// NotFound returns the refusal for a user who has no entry.
func NotFound(coupon string) error {
	return problem.New(problem.NotFound, "you have no entry for coupon %.80q", coupon)
}

// Application asks for an entry.
type Application struct {
	User     string
	Address  int64  // a hash; zero unless it counts toward a cap
	Price    *int64 // if set, the points_cost that the user was shown
	Refusal  error  // if set, it may only find the entry that it repeats
	Revision int64  // the revision of the coupon that the gate judged it by
}

// Admission is the answer to an Application.
type Admission struct {
	Entry
	New     bool
	Refusal error
}

// Enter answers applications for one coupon, in their order and in one transaction. If notYet is not nil, it is the refusal for new
// entries while nobody waits in the line.
func Enter(ctx context.Context, db store.Beginner, id string, applications []Application, notYet error) (answers []Admission, err error) {
	err = change(ctx, db, id, func(tx pgx.Tx, l *Line) error {
		in := intake{Line: l, closed: l.Coupon.AcceptsEntry(l.Now, l.Early != nil)}
		if in.closed == nil && !l.Active {
			in.closed = notYet
		}
		if err := in.survey(ctx, tx, applications); err != nil {
			return err
		}
		answers = make([]Admission, len(applications))
		for i, a := range applications {
			answers[i] = in.admit(a)
		}
		if err := in.store(ctx, tx); err != nil {
			return err
		}
		return in.storeAgreements(ctx, tx)
	})
	return answers, err
}

// intake is one transaction's new entries.
type intake struct {
	*Line
	closed    error
	entries   map[string]Entry // by user
	byAddress map[int64]int
	barred    map[string]bool  // by user
	byGroup   map[string]error // by user, the refusals of one_entry_per_group

	users, ids []string
	addresses  []int64
	prices     []*int64
	agreed     []string // the users who had entered, and have now agreed to the coupon's present price
}

func (in *intake) survey(ctx context.Context, tx pgx.Tx, applications []Application) error {
	pairs := make([]ledger.UserCoupon, len(applications))
	var addresses []int64
	for i, a := range applications {
		pairs[i] = ledger.UserCoupon{Coupon: in.Coupon.ID, User: a.User}
		if a.Address != 0 {
			addresses = append(addresses, a.Address)
		}
	}
	found, err := Find(ctx, tx, pairs)
	in.entries, in.byAddress = make(map[string]Entry, len(pairs)), make(map[int64]int)
	for _, e := range found {
		in.entries[e.User] = e
	}
	if err != nil {
		return err
	}
	if in.byGroup, err = refusedByGroup(ctx, tx, &in.Coupon, pairs); err != nil {
		return err
	}
	in.barred, err = barred(ctx, tx, in.Coupon.ID, pairs) // read after Find, so that an entry erased in between is still found under its alias
	if err != nil || len(addresses) == 0 {
		return err
	}
	// An address's hash includes the coupon, so the count needs no condition on the coupon.
	err = tx.QueryRow(ctx, `SELECT json_object_agg(a, (SELECT count(*) FROM entries WHERE address = a AND status NOT IN ('withdrawn', 'lost')))
		FROM (SELECT DISTINCT unnest($1::bigint[]) AS a) addresses`, addresses).Scan(&in.byAddress)
	if err != nil {
		return fmt.Errorf("count entries by address: %w", err)
	}
	return nil
}

func (in *intake) admit(a Application) Admission {
	earlier, limit := in.entries[a.User], in.Coupon.PerIPLimit
	refusal := in.closed
	if refusal == nil {
		refusal = a.Refusal
	}
	if refusal == nil {
		refusal = coupon.CheckPrice(a.Price, in.Coupon.PointsCost)
	}
	switch {
	case earlier.ID != "" && earlier.Status != Withdrawn && (earlier.Status != Lost || in.closed != nil):
		return in.repeat(earlier, a.Price)
	case a.Revision != in.Coupon.Revision:
		return Admission{Refusal: ErrEdited}
	case refusal != nil:
		return Admission{Refusal: refusal}
	case in.barred[a.User]:
		return Admission{Refusal: ledger.ErrBarred}
	case in.byGroup[a.User] != nil:
		return Admission{Refusal: in.byGroup[a.User]}
	case a.Address != 0 && limit != nil && in.byAddress[a.Address] >= *limit:
		return Admission{Refusal: errCapReached}
	}
	// A user who enters again keeps their entry's id. The id decides the place in the draw, so a new id would be a second chance.
	e := Entry{ID: cmp.Or(earlier.ID, randomHex(idBytes)), Coupon: in.Coupon.ID, User: a.User, Status: Entered, EnteredAt: in.Now, PointsCost: a.Price}
	in.Numbered++
	if earlier.Status != Lost {
		in.Entrants++
	}
	if in.Drawn != nil {
		e.Status, e.Position = Waiting, in.length()
	}
	in.entries[a.User] = e
	in.byAddress[a.Address]++
	in.users, in.ids, in.addresses = append(in.users, a.User), append(in.ids, e.ID), append(in.addresses, a.Address)
	in.prices = append(in.prices, a.Price)
	return Admission{Entry: e, New: true}
}

// repeat answers a user who has entered already. If their entry waits and they name a new price, they agree to it and keep their place.
func (in *intake) repeat(e Entry, price *int64) Admission {
	if price == nil || !e.Waits() || e.PointsCost != nil && *e.PointsCost == *price {
		return Admission{Entry: e}
	}
	if err := coupon.CheckPrice(price, in.Coupon.PointsCost); err != nil {
		return Admission{Refusal: err}
	}
	e.PointsCost = price
	in.entries[e.User], in.agreed = e, append(in.agreed, e.User)
	return Admission{Entry: e}
}

func (in *intake) storeAgreements(ctx context.Context, tx pgx.Tx) error {
	if len(in.agreed) == 0 {
		return nil
	}
	_, err := tx.Exec(ctx, `UPDATE entries e SET points_cost = $3 FROM unnest($2::text[]) AS u, (SELECT $1::text AS c) coupon WHERE `+ofUser,
		in.Coupon.ID, in.agreed, in.Coupon.PointsCost)
	if err != nil {
		return fmt.Errorf("store the prices of entries: %w", err)
	}
	return nil
}

func (in *intake) store(ctx context.Context, tx pgx.Tx) error {
	if len(in.users) == 0 {
		return nil
	}
	_, err := tx.Exec(ctx, `
		INSERT INTO entries AS e (coupon_id, number, entered_at, in_draw, status, user_id, id, address, points_cost)
		SELECT $1, $2 + n, $3, $4, 'waiting', user_id, id, nullif(address, 0), price
		FROM unnest($5::text[], $6::text[], $7::bigint[], $8::bigint[]) WITH ORDINALITY AS new (user_id, id, address, price, n)
		ON CONFLICT (user_id, coupon_id) DO UPDATE SET (number, entered_at, in_draw, status, address, claim_id, points_cost) =
			(excluded.number, $3, e.in_draw OR $4, 'waiting', excluded.address, NULL, excluded.points_cost)`,
		in.Coupon.ID, in.Numbered-int64(len(in.users)), in.Now, in.Early == nil, in.users, in.ids, in.addresses, in.prices)
	if err != nil {
		return fmt.Errorf("store entries: %w", err)
	}
	return nil
}

// Waits reports whether the entry's turn is still to come.
func (e Entry) Waits() bool { return e.Status == Entered || e.Status == Waiting }

// CheckWithdrawal says why the entry cannot be withdrawn.
func (e Entry) CheckWithdrawal() error {
	switch {
	case e.Status == Withdrawn:
		return nil
	case !e.Waits():
		return problem.New(problem.WrongState, "an entry that is %s cannot be withdrawn", e.Status)
	case e.ClaimID != 0:
		return errBeingServed
	default:
		return nil
	}
}

// Withdraw takes a user's entry out of the line. Once the line is frozen its id stays in the draw's list.
func Withdraw(ctx context.Context, db store.Beginner, id, user string) (e Entry, err error) {
	err = change(ctx, db, id, func(tx pgx.Tx, l *Line) error {
		found, err := Find(ctx, tx, []ledger.UserCoupon{{Coupon: id, User: user}})
		if err != nil {
			return err
		}
		e = found[0]
		if err := e.CheckWithdrawal(); err != nil || e.Status == Withdrawn {
			return err
		}
		e.Status, e.Position = Withdrawn, 0
		l.Entrants--
		_, err = tx.Exec(ctx, `UPDATE entries SET status = 'withdrawn', in_draw = in_draw AND $3 WHERE coupon_id = $1 AND number = $2`, id, e.Number, l.Early != nil)
		if err != nil || l.Coupon.Allocation != coupon.Waitlist {
			return err
		}
		return l.passEmptyHead(ctx, tx)
	})
	if errors.Is(err, ErrNoLine) {
		err = NotFound(id)
	}
	return e, err
}

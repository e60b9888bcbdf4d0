package notify

import (
	"context"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"doorbuster/internal/coupon"
	"doorbuster/internal/kit/problem"
	"doorbuster/internal/ledger"
	"doorbuster/internal/ledger/entry"
	"doorbuster/internal/ledger/feed"
	"doorbuster/internal/store"
)

// Notifier leaves a notice for each claim that was rejected or has expired, and for all news of an entry.
type Notifier struct {
	db  *pgxpool.Pool
	rdb *store.Redis
}

// NewNotifier returns a notifier.
func NewNotifier(db *pgxpool.Pool, rdb *store.Redis) *Notifier { return &Notifier{db: db, rdb: rdb} }

// Pass reads the next page of the feed.
func (n *Notifier) Pass(ctx context.Context) (more bool, err error) {
	var notices []Notice
	more, err = feed.Consume(ctx, n.db, "inbox", func(tx pgx.Tx, rows []feed.Row) (err error) {
		notices, err = compose(ctx, tx, rows)
		if err != nil {
			return err
		}
		return Send(ctx, tx, notices)
	})
	if err == nil && len(notices) > 0 {
		feed.Announce(ctx, n.rdb)
	}
	return more, err
}

func compose(ctx context.Context, db store.Querier, rows []feed.Row) (notices []Notice, err error) {
	names := make(map[string]string)
	nameOf := func(id string) string {
		if names[id] == "" && err == nil {
			var of coupon.Coupon
			of, err = coupon.Get(ctx, db, id)
			if problem.ReasonOf(err) == problem.NotFound { // a rehearsal's, which has been purged
				of.Name, err = id, nil
			}
			names[id] = of.Name
		}
		return names[id]
	}
	unpaid, err := unpaidWins(ctx, db, rows)
	if err != nil {
		return nil, err
	}
	var rejected []int64
	for _, row := range rows {
		for c := range ledger.ClaimChanges(row) {
			if c.Follows { // one notice speaks for a whole order
				continue
			}
			if c.Status == ledger.Rejected {
				rejected = append(rejected, c.ID)
			}
			if c.Status == ledger.Rejected && c.Reason != ledger.ReasonSpoilt && c.Reason != ledger.ReasonRepeated || c.Reason == ledger.ReasonNotPaid {
				notices = append(notices, Notice{User: c.User, Kind: c.Status.EventType(), Coupon: c.Coupon, Claim: c.ID, Text: explain(c, nameOf(c.Coupon))})
			}
		}
		for _, c := range entry.Changes(row) {
			notices = append(notices, entryNotice(c, nameOf(c.Coupon), unpaid[c.Claim]))
		}
	}
	if err != nil {
		return nil, err
	}
	if notices, err = withoutServed(ctx, db, notices); err != nil {
		return nil, err
	}
	unasked, err := ledger.AskedByStaff(ctx, db, rejected) // the user knows nothing of a grant that failed
	return slices.DeleteFunc(notices, func(n Notice) bool { return slices.Contains(unasked, n.Claim) }), err
}

// unpaidWins returns the claims that the rows' entries have won, and that are not paid for.
func unpaidWins(ctx context.Context, db store.Querier, rows []feed.Row) (map[int64]bool, error) {
	var won []int64
	for _, row := range rows {
		for _, c := range entry.Changes(row) {
			if c.Status == entry.Won {
				won = append(won, c.Claim)
			}
		}
	}
	unpaid := make(map[int64]bool)
	if len(won) == 0 {
		return unpaid, nil
	}
	claims, err := ledger.Find(ctx, db, won)
	for _, c := range claims {
		unpaid[c.ID] = c.Status == ledger.Held || c.Status == ledger.Expired
	}
	return unpaid, err
}

// withoutServed leaves out the news that a user did not get a coupon, if they hold another of its group.
func withoutServed(ctx context.Context, db store.Querier, notices []Notice) ([]Notice, error) {
	isLoss := func(n Notice) bool { return n.Kind != entry.Won.EventType() && n.Kind != ledger.Expired.EventType() }
	var losers []ledger.UserCoupon
	for _, n := range notices {
		if isLoss(n) {
			losers = append(losers, ledger.UserCoupon{Coupon: n.Coupon, User: n.User})
		}
	}
	served, err := ledger.ServedByGroup(ctx, db, losers)
	return slices.DeleteFunc(notices, func(n Notice) bool { return isLoss(n) && served[ledger.UserCoupon{Coupon: n.Coupon, User: n.User}] }), err
}

func entryNotice(c entry.Change, name string, unpaid bool) Notice {
	n := Notice{User: c.User, Kind: c.Status.EventType(), Coupon: c.Coupon, Claim: c.Claim, Text: explainEntry(c, name, unpaid)}
	if c.Status == entry.Waiting { // a line says this again when its end is removed
		n.Key = fmt.Sprintf("sold-out:%s:%d", c.ID, c.Position)
	}
	return n
}

func explainEntry(c entry.Change, name string, unpaid bool) string {
	switch {
	case c.Status == entry.Won && unpaid:
		return fmt.Sprintf("Your turn has come: “%s” is reserved for you. Pay for it in time, or it goes to somebody else.", name)
	case c.Status == entry.Won:
		return fmt.Sprintf("Your turn has come: “%s” is in your wallet.", name)
	case c.Status == entry.Waiting:
		return fmt.Sprintf("“%s” is sold out for now. You keep your place, in case more become available.", name)
	case c.Status == entry.Lost:
		return fmt.Sprintf("You did not get “%s”: the sale ended before your turn.", name)
	case c.Reason == ledger.ReasonNoPoints:
		return fmt.Sprintf("You did not get “%s”: you had too few points when your turn came.", name)
	case c.Reason == string(problem.PriceChanged):
		return fmt.Sprintf("You did not get “%s”: its price had risen above what you agreed to.", name)
	default:
		return fmt.Sprintf("You did not get “%s”: you have reached its limit.", name)
	}
}

func explain(c ledger.ClaimChange, name string) string {
	switch {
	case c.Status == ledger.Expired:
		return fmt.Sprintf("Your order of “%s” was not paid in time and has expired.", name)
	case c.Reason == ledger.ReasonNoPoints:
		return fmt.Sprintf("You did not get “%s”: you no longer had enough points.", name)
	case c.Reason == ledger.ReasonAtLimit, c.Reason == ledger.ReasonCapReached:
		return fmt.Sprintf("You did not get “%s”: you have reached its limit.", name)
	default:
		return fmt.Sprintf("Your claim of “%s” could not be kept, through a fault on our side. If you do not have it, please claim it again.", name)
	}
}

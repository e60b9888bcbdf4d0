package order

import (
	"context"
	"errors"
	"testing"
	"time"

	"doorbuster/internal/kit/problem"
	"doorbuster/internal/ledger"
)

func TestRules(t *testing.T) {
	now := time.Date(2027, 3, 1, 10, 0, 0, 0, time.UTC)
	var (
		mine, other = Order{Ref: "mine"}, Order{Ref: "other"}

		held       = ledger.Claim{Status: ledger.Held, ExpiresAt: now.Add(time.Minute)}
		extended   = ledger.Claim{Status: ledger.Held, ExpiresAt: now.Add(time.Minute), ExtendedFrom: now.Add(-time.Minute)}
		paid       = ledger.Claim{Status: ledger.Confirmed, OrderRef: "mine"}
		redeemed   = ledger.Claim{Status: ledger.Redeemed, RedeemedFor: "mine", ValidUntil: now}
		atCheckout = ledger.Claim{Status: ledger.Redeemed, RedeemedFor: "mine", ByCheckout: true}
		lapsed     = ledger.Claim{Status: ledger.Confirmed, ValidUntil: now}
		expired    = ledger.Claim{Status: ledger.Expired}
		cancelled  = ledger.Claim{Status: ledger.Cancelled}
	)
	for _, c := range []struct {
		name    string
		rule    ledger.Rule
		claim   ledger.Claim
		to      ledger.Status // empty if it stays
		refusal problem.Reason
	}{
		{"pay", mine.pay, held, ledger.Confirmed, ""},
		{"pay again", mine.pay, paid, "", ""},
		{"pay for another order's", other.pay, paid, "", problem.WrongState},
		{"pay too late", mine.pay, expired, "", problem.Expired},
		{"pay after a cancellation", mine.pay, cancelled, "", problem.WrongState},

		{"cancel a hold", mine.cancel, held, ledger.Cancelled, ""},
		{"cancel without naming the order", Order{}.cancel, paid, ledger.Cancelled, ""},
		{"cancel again", mine.cancel, cancelled, "", ""},
		{"cancel another order's", other.cancel, paid, "", problem.WrongState},
		{"cancel a used code", mine.cancel, redeemed, "", problem.WrongState},
		{"cancel too late", mine.cancel, expired, "", problem.Expired},

		{"extend", extend(time.Hour), held, ledger.Held, ""},
		{"extend by less than is left", extend(time.Second), held, "", ""},
		{"extend an hour past the first end", extend(time.Hour), extended, "", problem.LimitReached},
		{"extend what is paid", extend(time.Hour), paid, "", problem.WrongState},

		{"redeem", other.redeem, paid, ledger.Redeemed, ""},
		{"redeem again, once it has lapsed", mine.redeem, redeemed, "", ""},
		{"redeem for a second order", other.redeem, redeemed, "", problem.AlreadyRedeemed},
		{"redeem at valid_until", mine.redeem, lapsed, "", problem.Expired},
		{"redeem before paying", mine.redeem, held, "", problem.WrongState},

		{"roll back", mine.rollBack, redeemed, ledger.Confirmed, ""},
		{"roll back a use that the checkout took", mine.rollBack, atCheckout, ledger.Cancelled, ""},
		{"roll back again", mine.rollBack, paid, "", ""},
		{"roll back another order's", other.rollBack, redeemed, "", problem.AlreadyRedeemed},
	} {
		move, err := c.rule(c.claim, now)
		if move.To != c.to || problem.ReasonOf(err) != c.refusal {
			t.Errorf("%s: got %+v, %v", c.name, move, err)
		}
	}
}

func TestARequestThatWasGivenUpMovesNothing(t *testing.T) {
	ctx, leave := context.WithCancel(t.Context())
	rule := whileWanted(ctx, Order{Ref: "mine"}.redeem)
	leave()
	if move, err := rule(ledger.Claim{Status: ledger.Confirmed}, time.Now()); move != stay || !errors.Is(err, context.Canceled) {
		t.Errorf("got %+v, %v", move, err)
	}
}

package order

import (
	"context"
	"errors"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"doorbuster/internal/coupon"
	"doorbuster/internal/kit/crashpoint"
	"doorbuster/internal/kit/problem"
	"doorbuster/internal/ledger"
	"doorbuster/internal/sale/claim"
	"doorbuster/internal/sale/gate"
	"doorbuster/internal/stock"
	"doorbuster/internal/store/once"
)

const (
	// maxTries bounds how often a request begins again because the order's use has changed under it.
	maxTries = 3
	// lapseStep bounds the uses that come back for one crowd of requests.
	lapseStep = 256
)

var (
	errNoUser = problem.New(problem.Invalid, "{user_id} is required for a shared code, whose uses are counted for each user")
	errUsedUp = problem.New(problem.LimitReached, "this user has used the code as often as it allows")
)

// sharedUse is one checkout request for a shared code. An order can have only one use of the code, even if its
// requests name different users.
type sharedUse struct {
	*Processor
	order   Order
	coupon  *coupon.Coupon // the coupon to which the code belongs now
	request once.Request
}

func (u sharedUse) check(ctx context.Context) (Voucher, error) {
	own, uses, err := u.read(ctx)
	if err != nil {
		return Voucher{}, err
	}
	if v, found := u.standing(uses); found {
		return v, nil
	}
	if ahead := claimedAhead(own); len(ahead) > 0 {
		return voucher(u.coupon, ahead[0]), nil
	}
	v := voucher(u.coupon, ledger.Claim{Coupon: u.coupon.ID, User: u.order.User, Code: u.coupon.Code})
	refusal := u.askForUse(ctx, own, func() error { return u.Claimer.Try(ctx, u.visitor(), u.coupon.ID) })
	reason := problem.ReasonOf(refusal)
	if slices.Contains([]problem.Reason{"", problem.Invalid, problem.Unavailable, problem.Overloaded, problem.RateLimited}, reason) {
		v.Redeemable = refusal == nil
		return v, refusal
	}
	v.Reason, v.Refusal = string(reason), reason
	return v, nil
}

func (u sharedUse) redeem(ctx context.Context) (Voucher, error) { return u.use(ctx, u.order.redeem, 0) }

// use puts the order's use to a rule that redeems or reserves it, and takes a use if the order has none. reserveSeconds is zero for a
// redemption.
func (u sharedUse) use(ctx context.Context, rule ledger.Rule, reserveSeconds int64) (Voucher, error) {
	first, err := u.begin(ctx)
	if err != nil {
		return Voucher{}, err
	}
	for tries := 1; ; tries++ {
		// The order may get a use meanwhile under another user, or its reservation may end.
		v, err := u.tryToUse(ctx, rule, reserveSeconds, first)
		if tries == maxTries || !errors.Is(err, ledger.ErrOrderServed) && !errors.Is(err, errLapsed) {
			return v, err
		}
	}
}

func (u sharedUse) tryToUse(ctx context.Context, rule ledger.Rule, reserveSeconds int64, first time.Time) (Voucher, error) {
	own, uses, err := u.read(ctx)
	if err != nil {
		return Voucher{}, err
	}
	v, found := u.standing(uses)
	if found && v.Status == ledger.Redeemed {
		return v, u.order.mayUse(v.Claim, time.Now())
	}
	if err := u.requireNoneSince(ctx, uses, first, ledger.EventRolledBack, errRolledBackSince); err != nil {
		return Voucher{}, err
	}
	if found {
		c, err := u.move(ctx, v.ID, rule)
		return Voucher{Claim: c, Offer: v.Offer}, err
	}
	c, err := u.take(ctx, own, rule, reserveSeconds)
	return voucher(u.coupon, c), err
}

// take gives the order a use that the user has claimed ahead, or else claims a new use for it.
func (u sharedUse) take(ctx context.Context, own []ledger.Claim, rule ledger.Rule, reserveSeconds int64) (ledger.Claim, error) {
	for _, kept := range claimedAhead(own) {
		// Another order of the user's may get there first.
		if c, err := u.move(ctx, kept.ID, rule); !errors.Is(err, errOtherCheckout) && !errors.Is(err, errReserved) {
			return c, err
		}
	}
	// The new claim is redeemed or reserved as it is recorded. At the user's limit an earlier one comes back instead.
	o := u.order
	request := claim.Request{Visitor: u.visitor(), Coupon: u.coupon.ID, Order: o.Ref, Checkout: stock.Checkout{
		ReserveSeconds: reserveSeconds, By: o.Cause.Actor, Amount: o.Takings.Amount, Currency: o.Takings.Currency, Store: o.Takings.Store,
	}}
	var result claim.Result
	err := u.askForUse(ctx, own, func() (err error) {
		result, err = u.Claimer.Claim(ctx, request)
		return err
	})
	crashpoint.Reach("checkout.claimed")
	c := result.Claim
	if err == nil && c.Status == ledger.Confirmed && (result.Repeat || !o.hasReserved(c)) {
		c, err = u.move(ctx, c.ID, rule)
	}
	if errors.Is(err, errOtherCheckout) || err == nil && !o.has(c) {
		return c, errUsedUp
	}
	if err != nil {
		return c, err
	}
	return c, o.mayUse(c, time.Now())
}

// askForUse calls ask, which asks Redis for a new use. Redis does not know when reservations run out, so if it has no use left, ask
// is called again once those have given theirs back.
func (u sharedUse) askForUse(ctx context.Context, own []ledger.Claim, ask func() error) error {
	err := ask()
	if reason := problem.ReasonOf(err); reason == problem.SoldOut || reason == problem.CapReached {
		if _, err := u.lapsed.Get(ctx, u.coupon.ID, u.coupon.ID); err != nil {
			return err
		}
		err = ask()
	}
	if problem.ReasonOf(err) == problem.LimitReached && slices.ContainsFunc(own, func(c ledger.Claim) bool { return c.Reserved() }) {
		return errReserved
	}
	return err
}

// returnLapsedUses puts the uses of a shared code back on sale whose reservations have run out.
func (p *Processor) returnLapsedUses(ctx context.Context, coupon string) error {
	ids, err := ledger.LapsedUses(ctx, p.db, coupon, lapseStep)
	if err != nil {
		return err
	}
	var moving errgroup.Group
	for _, id := range ids {
		moving.Go(func() error { return p.mover.move(ctx, ledger.Request{Claim: id, Rule: ledger.Stay}).Err })
	}
	if err := moving.Wait(); err != nil {
		return err
	}
	p.mover.publisher.catchUp(ctx, coupon)
	return nil
}

// read returns the user's claims of the coupon, and the order's uses of the code. It records any lapse among them, because until
// then the use counts against its user and its order.
func (u sharedUse) read(ctx context.Context) (own []ledger.Claim, uses []Voucher, err error) {
	if own, err = u.ClaimsOf(ctx, u.pair()); err != nil {
		return nil, nil, err
	}
	if uses, err = u.uses(ctx, own); err != nil {
		return nil, nil, err
	}
	claims := make([]*ledger.Claim, 0, len(own)+len(uses))
	for i := range own {
		claims = append(claims, &own[i])
	}
	for i := range uses {
		claims = append(claims, &uses[i].Claim)
	}
	for _, c := range claims {
		if !c.Lapsed() {
			continue
		}
		if *c, err = claimOf(u.mover.move(ctx, ledger.Request{Claim: c.ID, Rule: ledger.Stay})); err != nil {
			return nil, nil, err
		}
	}
	return own, uses, nil
}

// requireNoneSince returns refusal for a repeated request if the order has had an event after the original request. first is the time
// of that original request, or zero if this request is no repeat.
func (u sharedUse) requireNoneSince(ctx context.Context, uses []Voucher, first time.Time, event string, refusal error) error {
	if first.IsZero() {
		return nil
	}
	claims := make([]ledger.Claim, len(uses))
	for i := range uses {
		claims[i] = uses[i].Claim
	}
	histories, err := ledger.Histories(ctx, u.db, claims)
	for _, e := range slices.Concat(histories...) {
		if e.Event == event && e.OrderRef == u.order.Ref && e.At.After(first) {
			return refusal
		}
	}
	return err
}

// rollBack answers as check does if the order has no use to give back.
func (u sharedUse) rollBack(ctx context.Context) (Voucher, error) {
	first, err := u.begin(ctx)
	if err != nil {
		return Voucher{}, err
	}
	if _, err := u.settled.Get(ctx, u.coupon.ID); err != nil { // the use may still be queued, under any user
		return Voucher{}, err
	}
	own, err := u.ofUser.Get(ctx, u.pair())
	if err != nil {
		return Voucher{}, err
	}
	uses, err := u.uses(ctx, own)
	if err != nil {
		return Voucher{}, err
	}
	if _, found := u.standing(uses); found {
		if err := u.requireNoneSince(ctx, uses, first, ledger.EventReserved, errRedeemedSince); err != nil {
			return Voucher{}, err
		}
		return u.giveBackAll(ctx, uses, first)
	}
	for _, v := range slices.Backward(uses) {
		if v.Reason == ledger.ReasonRolledBack && v.OrderRef == u.order.Ref {
			return v, nil
		}
	}
	return u.check(ctx)
}

// giveBackAll rolls back all of the order's uses. There can be several, because earlier releases allowed that. A repeated
// rollback is refused if it would undo a redemption that was made after the original request.
func (u sharedUse) giveBackAll(ctx context.Context, uses []Voucher, first time.Time) (last Voucher, err error) {
	for _, v := range uses {
		if !u.order.has(v.Claim) {
			continue
		}
		if !first.IsZero() && v.RedeemedAt.After(first) {
			return Voucher{}, errRedeemedSince
		}
		c, err := u.move(ctx, v.ID, u.order.giveBack(u.coupon.ID))
		if err != nil {
			return Voucher{}, err
		}
		last = Voucher{Claim: c, Offer: v.Offer, Redeemable: redeemable(c)}
	}
	return last, nil
}

// uses returns the claims of the code that the order has ever redeemed or reserved, also those of a coupon that had the code before.
// The user's own claims add any from before the ledger kept histories.
func (u sharedUse) uses(ctx context.Context, own []ledger.Claim) (uses []Voucher, err error) {
	if u.order.Ref == "" {
		return nil, nil
	}
	claims, err := u.ofOrder.Get(ctx, u.order.Ref)
	if err != nil {
		return nil, err
	}
	for _, c := range own {
		if u.order.hasRedeemed(c) && !slices.ContainsFunc(claims, func(known ledger.Claim) bool { return known.ID == c.ID }) {
			claims = append(claims, c)
		}
	}
	for _, c := range claims {
		of := u.coupon
		if c.Coupon != of.ID {
			if of, err = u.coupons.Get(ctx, c.Coupon); err != nil {
				return nil, err
			}
		}
		if of != nil && of.SharesCodeWith(&u.coupon.Definition) {
			uses = append(uses, voucher(of, c))
		}
	}
	return uses, nil
}

// begin notes the request ahead of its changes. For a repeat it returns when the first copy came, and otherwise zero.
func (u sharedUse) begin(ctx context.Context) (first time.Time, err error) {
	if u.order.Key == "" {
		return first, nil
	}
	return u.begun.Get(ctx, u.request)
}

// move puts one of the code's uses to a rule, whoever its user is.
func (u sharedUse) move(ctx context.Context, id int64, rule ledger.Rule) (ledger.Claim, error) {
	return claimOf(u.mover.move(ctx, ledger.Request{Claim: id, Cause: u.order.Cause, Rule: rule}))
}

func (u sharedUse) standing(uses []Voucher) (v Voucher, found bool) {
	i := slices.IndexFunc(uses, func(v Voucher) bool { return u.order.has(v.Claim) })
	if i < 0 {
		return v, false
	}
	return uses[i], true
}

func (u sharedUse) pair() ledger.UserCoupon {
	return ledger.UserCoupon{Coupon: u.coupon.ID, User: u.order.User}
}

func (u sharedUse) visitor() gate.Visitor {
	return gate.Visitor{User: u.order.User, Address: u.order.Address, Service: true}
}

// claimedAhead returns the uses that a user can redeem. The oldest comes first, since valid_for_seconds ends it first.
func claimedAhead(own []ledger.Claim) []ledger.Claim {
	ahead := slices.DeleteFunc(slices.Clone(own), func(c ledger.Claim) bool { return !redeemable(c) })
	slices.SortStableFunc(ahead, func(a, b ledger.Claim) int { return a.ClaimedAt.Compare(b.ClaimedAt) })
	return ahead
}

func redeemable(c ledger.Claim) bool { return c.Redeemable(time.Now()) }

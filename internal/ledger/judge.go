package ledger

import (
	"cmp"
	"math"
	"slices"

	"doorbuster/internal/stock"
	"doorbuster/internal/stock/oplog"
)

// grantLimit takes the place of per_user_limit for a claim that staff grant. It is the most slots that a user can have.
const grantLimit = math.MaxUint8

// unpaidSeconds is the hold of a replacement for an unpaid claim, if the coupon no longer has hold_seconds. It only has to last until
// the replacement takes over the old claim's time to pay.
const unpaidSeconds = 60

// ruling is what becomes of a run of queue items.
type ruling struct {
	verdicts []verdict             // one for each claim that the ledger did not have yet
	releases []*stock.Item         // stock that is to be added to its receiving shard
	barriers []string              // the tokens of the barriers in the run
	dead     []*stock.Item         // items that become dead letters
	drained  map[stock.Shard]int64 // for each shard whose drain has advanced, its last sequence
	suspects map[string]bool       // the coupons for which Redis has proved wrong
}

// verdict is what becomes of one queued claim.
type verdict struct {
	*stock.QueuedClaim
	item   *stock.Item
	status Status
	slot   int
	price  int64 // in points
	ahead  int   // the claims of its order that come before it; they count toward every limit, although the facts lack them yet
	objection
}

// objection is why a claim is rejected. The zero objection lets it stand.
type objection struct {
	reason string
	// givesBack is set if a claim from the queue failed a rule that the script does not enforce. The shard is then sound, and ops
	// return the unit and the slot to it. After any other objection, a reconcile corrects the shard.
	givesBack bool
}

// judge decides a run of items in their order, by the facts alone. It adds each claim that stands to the facts.
//
// late says that the items do not come from the queue in the usual order, as with a replayed dead letter or a recovered claim. Their
// shard's generation and cutoff are then ignored, and a claim stands if its unit is free and the limits allow it.
func judge(f *facts, items []stock.Item, late bool) ruling {
	j := judging{facts: f, late: late, ruling: ruling{drained: map[stock.Shard]int64{}, suspects: map[string]bool{}}}
	for i := range items {
		switch it := &items[i]; {
		case it.Kind == stock.Barrier:
			j.barriers = append(j.barriers, it.Token)
		case f.coupons[it.Shard.Coupon] == nil:
			j.dead = append(j.dead, it)
		case it.Kind == stock.Release:
			j.release(it)
		default:
			j.claims(it)
		}
	}
	return j.ruling
}

// judging is the state of one call of judge.
type judging struct {
	*facts
	ruling
	late bool
}

// shardOf returns the progress of the item's shard. It returns nil if the item is late, or its generation has been replaced.
func (j *judging) shardOf(it *stock.Item) *oplog.Progress {
	shards := j.shards[it.Shard.Coupon]
	if j.late || it.Shard.Index >= len(shards) || shards[0].Generation != it.Generation {
		return nil
	}
	return &shards[it.Shard.Index]
}

// advance notes that an item is drained, and reports whether its sequence was drained before.
func (j *judging) advance(shard *oplog.Progress, it *stock.Item) (again bool) {
	if it.Sequence <= shard.Drained {
		return true
	}
	if it.Sequence > shard.Drained+1 { // the queue has lost items, whose units would never be sold
		j.suspects[it.Shard.Coupon] = true
	}
	shard.Drained, j.drained[it.Shard] = it.Sequence, it.Sequence
	return false
}

func (j *judging) release(it *stock.Item) {
	shard := j.shardOf(it)
	if shard == nil {
		return
	}
	oldSequence, oldNumber := j.advance(shard, it), it.Number <= shard.Released
	switch {
	case oldSequence && oldNumber: // the same item is being drained again, so there is nothing to do
	case oldSequence || oldNumber: // the shard has gone back in time, and has used one of the numbers twice
		j.suspects[it.Shard.Coupon] = true
	default:
		shard.Released, j.releases = it.Number, append(j.releases, it)
	}
}

func (j *judging) claims(it *stock.Item) {
	shard := j.shardOf(it)
	oldSequence := shard != nil && j.advance(shard, it)
	for rest := it.Claims; len(rest) > 0; {
		order := stock.FirstOrder(rest)
		if j.order(shard, it, order, oldSequence) {
			j.suspects[it.Shard.Coupon] = true
		}
		rest = rest[len(order):]
	}
}

// order judges a lone claim or the claims of one order, and reports whether they show that the coupon needs a reconcile.
func (j *judging) order(shard *oplog.Progress, it *stock.Item, claims []stock.QueuedClaim, oldSequence bool) (suspect bool) {
	first := len(j.verdicts)
	for i := range claims {
		c := &claims[i]
		if unit, recorded := j.recorded[c.ID]; recorded {
			// The ledger has this claim already. That is harmless if the same item is being drained again. Otherwise the shard has
			// taken a second unit for the claim, and only a reconcile puts that unit back on sale.
			replay := oldSequence && unit == c.Unit
			suspect = suspect || shard != nil && !replay
			continue
		}
		v := verdict{QueuedClaim: c, item: it, price: j.price(it, c), ahead: len(j.verdicts) - first}
		j.verdicts, j.recorded[c.ID] = append(j.verdicts, v), c.Unit
	}
	fresh := j.verdicts[first:]
	if len(fresh) == 0 {
		return suspect
	}
	against := j.objectionTo(shard, fresh)
	for i := range fresh {
		j.decide(&fresh[i], against)
	}
	contradicted := against.reason != "" && !against.givesBack
	// A late claim needs a reconcile, because the shards may not know of it. A claim of a replaced generation needs none,
	// because its shard has been rebuilt already.
	return suspect || j.late || shard != nil && (oldSequence || contradicted)
}

// objectionTo returns the gravest objection to any of an order's claims, which then holds for all of them.
func (j *judging) objectionTo(shard *oplog.Progress, order []verdict) objection {
	for i := range order {
		if reason := j.contradiction(shard, &order[i]); reason != "" {
			return objection{reason: reason}
		}
	}
	for i := range order {
		if reason := j.breach(&order[i]); reason != "" {
			return objection{reason: reason, givesBack: !j.late}
		}
	}
	return objection{}
}

func (j *judging) decide(v *verdict, against objection) {
	switch v.objection = against; {
	case v.reason != "":
		v.status = Rejected
		return
	case v.reserves():
		v.status = Confirmed
	case v.Order != "":
		v.status = Redeemed
	case v.holdSeconds() > 0:
		v.status = Held
	default:
		v.status = Confirmed
	}
	j.admit(v)
}

// contradiction returns why a sound shard would not have proposed the claim, or "".
func (j *judging) contradiction(shard *oplog.Progress, v *verdict) (reason string) {
	it, of, slots := v.item, j.coupons[v.coupon()], j.slots[v.userCoupon()]
	switch {
	case !j.late && (shard == nil || it.Op < shard.Cutoff || it.Op > shard.LastOp):
		return ReasonLost
	case v.Key != "" && slices.ContainsFunc(slots, func(s takenSlot) bool { return v.repeats(s.key) }):
		return ReasonRepeated
	case len(slots)+v.ahead >= v.limit(), v.atRoundLimit(slots):
		return ReasonAtLimit
	case j.taken[couponUnit{v.coupon(), v.Unit}]:
		return ReasonUnitTaken
	case stock.Covers(of.deleted, v.Unit), !j.late && shard.InForce() && stock.Covers(of.offline, v.Unit):
		return ReasonLost
	case !j.late && it.Round.Next > 0 && of.claimed+int64(v.ahead) >= it.Round.Allowance: // a late claim counts against later rounds
		return ReasonNoUnits
	}
	return ""
}

// breach checks the rules that the script does not enforce. It returns the reason for rejecting the claim, or "".
func (j *judging) breach(v *verdict) (reason string) {
	it := v.item
	lastDay, expires := j.lastDays[couponUnit{v.coupon(), v.Unit}]
	inGroup := j.groups[groupUser{it.Group, v.User}]
	switch {
	case j.served[couponOrder{v.coupon(), v.Order}]:
		return ReasonRepeated
	case expires && !lastDay.After(it.At):
		return ReasonSpoilt
	case j.barred[v.userCoupon()] && !v.Flags.Has(stock.Granted):
		return ReasonAtLimit
	case v.ForFirstClaim() && slices.ContainsFunc(j.slots[v.userCoupon()], func(s takenSlot) bool { return !s.over }):
		return ReasonAtLimit
	case len(inGroup) > 0 && !slices.Contains(inGroup, v.coupon()):
		return ReasonAtLimit
	case it.PerIPLimit > 0 && v.Address != 0 && j.addresses[couponAddress{v.coupon(), v.Address}]+v.ahead >= it.PerIPLimit:
		return ReasonCapReached
	case j.balances[v.User] < v.price*int64(1+v.ahead):
		return ReasonNoPoints
	}
	return ""
}

// admit gives a claim the user's lowest free slot, and counts it in the facts.
func (j *judging) admit(v *verdict) {
	slots := j.slots[v.userCoupon()]
	for slices.ContainsFunc(slots, func(s takenSlot) bool { return s.slot == v.slot }) {
		v.slot++
	}
	j.slots[v.userCoupon()] = append(slots, takenSlot{slot: v.slot, key: v.Key, claimedAt: v.item.At})
	j.taken[couponUnit{v.coupon(), v.Unit}] = true
	j.coupons[v.coupon()].claimed++
	if member := (groupUser{v.item.Group, v.User}); member.group != "" {
		j.groups[member] = append(j.groups[member], v.coupon())
	}
	if v.Order != "" {
		j.served[couponOrder{v.coupon(), v.Order}] = true
	}
	if v.Address != 0 {
		j.addresses[couponAddress{v.coupon(), v.Address}]++
	}
	if v.price > 0 {
		j.balances[v.User] -= v.price
	}
}

func (v *verdict) coupon() string { return v.item.Shard.Coupon }

func (v *verdict) userCoupon() UserCoupon { return UserCoupon{v.coupon(), v.User} }

// repeats reports whether an earlier claim with that key came from the same request. A resume recovers an order's claims one by one.
func (v *verdict) repeats(key string) bool {
	if v.Flags.Has(stock.Recovered) {
		return key == v.Key
	}
	return stock.RequestKey(key) == stock.RequestKey(v.Key)
}

// orderID returns the order that the claim is recorded in, or zero. An order goes on without a claim that a resume cannot recover.
func (v *verdict) orderID() int64 {
	if v.Flags.Has(stock.Recovered) && v.status == Rejected {
		return 0
	}
	return v.OrderID
}

func (v *verdict) quantity() int {
	_, quantity := stock.PartOf(v.Key)
	return quantity
}

// reserves reports whether the claim is reserved for its order, unless it is rejected.
func (v *verdict) reserves() bool {
	return v.Order != "" && v.Checkout.ReserveSeconds > 0 && v.status != Rejected
}

// takings returns those of a claim that is redeemed as it is recorded.
func (v *verdict) takings() Takings {
	if v.status != Redeemed {
		return Takings{}
	}
	return Takings{Amount: v.Checkout.Amount, Currency: v.Checkout.Currency, Store: v.Checkout.Store}
}

func (v *verdict) limit() int {
	if v.Flags.Has(stock.Granted) {
		return grantLimit
	}
	return v.item.Limit
}

func (v *verdict) holdSeconds() int64 {
	switch {
	case v.Flags.Has(stock.Paid):
		return 0
	case v.Flags.Has(stock.Unpaid):
		return cmp.Or(v.item.HoldSeconds, unpaidSeconds)
	}
	return v.item.HoldSeconds
}

func (j *judging) price(it *stock.Item, c *stock.QueuedClaim) int64 {
	if c.Flags.Has(stock.Granted) || c.Flags.Has(stock.Recovered) && j.balances[c.User] < it.PointsCost {
		return 0
	}
	return it.PointsCost
}

// atRoundLimit reports whether the user had already reached the round's limit. It counts the claims from the round's start up to this
// claim rather than up to the round's end, because an edit may have brought the next round forward.
func (v *verdict) atRoundLimit(slots []takenSlot) bool {
	round, inRound := v.item.Round, v.ahead
	for _, s := range slots {
		if s.claimedAt.UnixMilli() >= round.Start && !s.claimedAt.After(v.item.At) {
			inRound++
		}
	}
	return round.Limit > 0 && inRound >= round.Limit && !v.Flags.Has(stock.Granted)
}

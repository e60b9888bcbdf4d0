package model

import "slices"

// Few users and addresses, so that they meet every limit.
var (
	users     = []string{"ann", "bob", "cyd", "dee@gmail.com", "eve@example.com"}
	addresses = []string{"192.0.2.1", "192.0.2.2", "192.0.2.3"}
)

// shop is the model: all that an installation knows, by the manual.
type shop struct {
	coupons  []*coupon
	claims   []*claim
	accounts map[string]*account // the present one of each user
	lists    map[string]*list
	credits  map[credit]int
	ids      map[string]bool // that were issued

	wereGuests map[string]bool // the users who have signed in by mail, even before an erasure
}

func newShop() shop {
	s := shop{accounts: map[string]*account{}, lists: map[string]*list{}, credits: map[credit]int{}, ids: map[string]bool{}, wereGuests: map[string]bool{}}
	for _, user := range users {
		s.accounts[user] = &account{user: user}
	}
	return s
}

// An account is a user until they are erased. They then get a new one, with the same id.
type account struct {
	user      string
	erased    bool
	balance   int
	wishes    []string
	checkedIn bool
	token     string // once they have signed in as a guest

	agreed int // the balance, at the last comparison
}

// shownAs leaves out the random part of an alias.
func (a *account) shownAs() string {
	if a.erased {
		return "erased"
	}
	return a.user
}

type coupon struct {
	terms
	id        string
	fields    fields // what the terms were decoded from
	archived  bool
	hadGuests bool // it admits them, or once did
	batches   []*batch
	claims    []*claim
	line      line

	agreed couponView // with the product, at the last comparison
}

func (c *coupon) live() bool    { return !c.archived }
func (c *coupon) started() bool { return !c.StartsAt.ahead() }
func (c *coupon) ended() bool   { return c.archived || c.end().come() }
func (c *coupon) open() bool    { return c.started() && !c.ended() && !c.Paused }

func (c *coupon) claimed() int { return len(where(c.claims, (*claim).keepsUnit)) }

func (c *coupon) left(b *batch) int {
	if b.deleted {
		return 0
	}
	return b.size - len(where(c.claims, func(cl *claim) bool { return cl.batch == b && cl.keepsUnit() }))
}

// onSale returns the batches that have a unit to give, oldest first.
func (c *coupon) onSale() []*batch {
	return where(c.batches, func(b *batch) bool { return b.online && c.left(b) > 0 })
}

func (c *coupon) soldOut() bool {
	return len(c.onSale()) == 0 || c.Rounds != nil && c.claimed() >= c.Rounds.Units*c.roundsSoFar()
}

type batch struct {
	id              string // learnt
	size            int
	codes           []string // of an upload
	pins            map[string]string
	online, deleted bool
}

type status string

const (
	pending   status = "pending"
	held      status = "held"
	confirmed status = "confirmed"
	redeemed  status = "redeemed"
	rejected  status = "rejected"
	expired   status = "expired"
	cancelled status = "cancelled"
)

type claim struct {
	id, code string // learnt
	coupon   *coupon
	batch    *batch
	holder   *account
	status   status
	shown    bool // its personal code

	key     string // the Idempotency-Key that made it
	address string // if it was made under a cap
	price   int

	paidFor, reservedFor, redeemedFor string // orders
	extended                          bool   // beyond the end of the run
	byJob                             bool
	madeAtCheckout                    bool
	successor                         *claim
	bundle                            *bundle
}

func is(statuses ...status) func(*claim) bool {
	return func(cl *claim) bool { return slices.Contains(statuses, cl.status) }
}

func (cl *claim) stands() bool    { return is(held, confirmed, redeemed)(cl) }
func (cl *claim) keepsUnit() bool { return cl.stands() || cl.shown }

// give makes a claim for the next unit. Where the product may choose another batch, [world.learn] corrects that.
func (s *shop) give(c *coupon, to *account, price int) *claim {
	cl := &claim{coupon: c, batch: c.onSale()[0], holder: to, status: held, price: price}
	if c.HoldSeconds == 0 {
		cl.confirm()
	}
	to.balance -= price
	c.claims, s.claims = append(c.claims, cl), append(s.claims, cl)
	return cl
}

func (cl *claim) confirm() { cl.status, cl.shown = confirmed, cl.coupon.Kind == codes }

func (cl *claim) end(as status) {
	cl.status = as
	cl.holder.balance += cl.price
}

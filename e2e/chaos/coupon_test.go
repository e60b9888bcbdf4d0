//go:build chaos

package chaos

import (
	"fmt"
	"strings"
	"sync/atomic"

	"doorbuster/internal/stock"
)

// codePrefix starts every code, and nothing else.
const codePrefix = "SECRET-"

// terms describe a coupon, and the crowd that comes for it.
type terms struct {
	id       string
	counted  bool
	shards   int
	limit    int
	cost     int  // in points
	hold     int  // in seconds
	lopsided bool // all its users hash to the first shard, so stock has to move

	shoppers int
	rushed   bool // the shoppers never pause
	batch    int  // units in one upload
}

// everyKind is on sale side by side, so that each fault meets all of them.
var everyKind = []terms{
	{id: "plain"},
	{id: "sharded", shards: 4, limit: 2, lopsided: true},
	{id: "points", limit: 2, cost: 10},
	{id: "counted", counted: true, shards: 2},
	{id: "holds", hold: 1},
}

// coupon is one coupon of a sale.
type coupon struct {
	terms
	stocked atomic.Int64 // units whose upload was acknowledged
	wanted  atomic.Int64 // the most units that the shoppers so far can have taken
	kept    atomic.Int64 // units that the shoppers must leave alone for now
	served  atomic.Int64 // answers that brought a new claim
}

func newCoupon(t terms) *coupon {
	t.shards, t.limit = max(t.shards, 1), max(t.limit, 1)
	if t.shoppers == 0 {
		t.shoppers, t.batch = 3, 40
	}
	return &coupon{terms: t}
}

func (c *coupon) path() string { return "/v1/admin/coupons/" + c.id }

// fields are those of the coupon's definition.
func (c *coupon) fields() string {
	kind := "codes"
	if c.counted {
		kind = "counted"
	}
	return fmt.Sprintf(`"kind": %q, "shards": %d, "per_user_limit": %d, "points_cost": %d, "hold_seconds": %d`,
		kind, c.shards, c.limit, c.cost, c.hold)
}

// upload returns the body of a batch of n units. Its codes follow from name.
func (c *coupon) upload(name string, n int) string {
	if c.counted {
		return fmt.Sprintf(`{"quantity": %d}`, n)
	}
	var body strings.Builder
	for i := range n {
		fmt.Fprintf(&body, "%s%s-%s-%d\n", codePrefix, c.id, name, i)
	}
	return body.String()
}

// user returns a user of this coupon alone, whose id follows from name.
func (c *coupon) user(name string) string {
	for i := 0; ; i++ {
		user := fmt.Sprintf("%s.%s.%d", c.id, name, i)
		if !c.lopsided || stock.ShardOf(c.id, user, c.shards).Index == 0 {
			return user
		}
	}
}

// spare is the stock that nobody can have taken yet, and that is not kept back.
func (c *coupon) spare() int { return int(c.stocked.Load() - c.wanted.Load() - c.kept.Load()) }

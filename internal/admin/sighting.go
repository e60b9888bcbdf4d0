package admin

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"doorbuster/internal/admin/actionlog"
	"doorbuster/internal/auth"
	"doorbuster/internal/coupon"
	"doorbuster/internal/ledger"
)

const (
	viewAction = "codes.view"
	// maxNamed is how many claims or batches a record names one by one.
	maxNamed = 10
)

// Sighting collects the stored codes that one answer shows. The zero Sighting has none.
type Sighting struct {
	byCoupon map[string]*glimpse
	shared   []string // the coupons whose shared code is shown
}

// glimpse is what an answer shows of one coupon's personal codes.
type glimpse struct {
	claims, batches []int64
	lookedUp        bool
}

func (s *Sighting) of(id string) *glimpse {
	if s.byCoupon == nil {
		s.byCoupon = make(map[string]*glimpse)
	}
	if s.byCoupon[id] == nil {
		s.byCoupon[id] = new(glimpse)
	}
	return s.byCoupon[id]
}

// Claim notes a claim, if it shows its code.
func (s *Sighting) Claim(c *ledger.Claim) {
	if c.Code != "" && !slices.Contains(s.of(c.Coupon).claims, c.ID) {
		s.of(c.Coupon).claims = append(s.of(c.Coupon).claims, c.ID)
	}
	for i := range c.Others {
		s.Claim(&c.Others[i])
	}
}

// Code notes a code that was looked up.
func (s *Sighting) Code(c coupon.Code) { s.of(c.Coupon).lookedUp = true }

// Batch notes a batch, if it shows its first codes.
func (s *Sighting) Batch(b *Batch) {
	if len(b.Sample) > 0 {
		s.of(b.Coupon).batches = append(s.of(b.Coupon).batches, b.ID)
	}
}

// Coupon notes a coupon, if it shows its shared code.
func (s *Sighting) Coupon(c *coupon.Coupon) {
	if c.Code != "" {
		s.shared = append(s.shared, c.ID)
	}
}

// LogSighting records, for each coupon, which codes an actor was shown by an operation of the API. A shared code is recorded
// only once an hour, since the console reads a coupon every second.
func (r Reader) LogSighting(ctx context.Context, who auth.Actor, operation string, s *Sighting) error {
	for _, id := range slices.Sorted(maps.Keys(s.byCoupon)) {
		if err := actionlog.Record(ctx, r.DB, actionlog.By(who, viewAction, id, s.byCoupon[id].String()+", by "+operation)); err != nil {
			return err
		}
	}
	return actionlog.RecordHourly(ctx, r.DB, actionlog.By(who, viewAction, "", "the shared code"), s.shared)
}

func (g *glimpse) String() string {
	var parts []string
	if g.lookedUp {
		parts = append(parts, "a code that was typed")
	}
	if len(g.claims) > 0 {
		parts = append(parts, "the code of "+naming("claim", "claims", g.claims))
	}
	if len(g.batches) > 0 {
		parts = append(parts, "the first codes of "+naming("batch", "batches", g.batches))
	}
	return strings.Join(parts, " and ")
}

func naming(one, several string, ids []int64) string {
	switch {
	case len(ids) == 1:
		return fmt.Sprintf("%s %d", one, ids[0])
	case len(ids) > maxNamed:
		return fmt.Sprintf("each of %d %s from %d to %d", len(ids), several, slices.Min(ids), slices.Max(ids))
	}
	texts := make([]string, len(ids))
	for i, id := range ids {
		texts[i] = strconv.FormatInt(id, 10)
	}
	return fmt.Sprintf("each of the %s %s", several, strings.Join(texts, ", "))
}

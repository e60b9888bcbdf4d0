package admin

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"doorbuster/internal/coupon"
)

// Readiness says whether a coupon's own settings and stock let its sale take place.
type Readiness struct {
	Ready  bool    `json:"ready" doc:"Every check is passed. It says nothing of the servers, for which there is GET /v1/admin/health."`
	Checks []Check `json:"checks" nullable:"false" doc:"Those that apply to this coupon."`
}

// Check is one thing that a sale needs.
type Check struct {
	Code   string `json:"code" enum:"stock,pause,end,rounds,entries,guests"`
	Passed bool   `json:"passed"`
	Detail string `json:"detail"`
}

// check notes one check, with the words for either outcome.
func (r *Readiness) check(code string, passed bool, good, bad string) {
	detail := bad
	if passed {
		detail = good
	}
	r.Checks = append(r.Checks, Check{code, passed, detail})
	r.Ready = !slices.ContainsFunc(r.Checks, func(c Check) bool { return !c.Passed })
}

func (cs Coupons) readiness(ctx context.Context, v *View, now time.Time) (r Readiness, err error) {
	r.check("stock", v.Stock.Available > 0, fmt.Sprintf("%d online.", v.Stock.Available), "No stock is online.")
	r.check("pause", !v.Paused, "It is not paused.", "It is paused.")
	r.check("end", v.State != coupon.Ended, "It has not ended.", "Its end is in the past.")
	if v.State == coupon.Ended {
		return r, nil
	}
	if v.Rounds != nil {
		r.check("rounds", !v.NeverOpens(now), "A round opens before the end.", "No round falls before the end, so the sale never opens.")
	}
	if v.Allocation == coupon.Raffle {
		r.check("entries", v.Entrants > 0 || now.Before(*v.EntriesClose()), "The raffle has entries, or can get them.", "The raffle's entries have closed, and there are none.")
	}
	if !v.Guests || v.Audience == nil {
		return r, nil
	}
	barring, err := cs.addresses.BarringGuests(ctx, cs.DB, *v.Audience)
	r.check("guests", len(barring) == 0, "Its audience lets guests in.",
		"No guest can claim, because there is no e-mail address in the audience "+strings.Join(barring, " or ")+".")
	return r, err
}

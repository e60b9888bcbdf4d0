package model

import (
	"encoding/json"
	"strings"
)

// The views are what the API shows, and what the model says that it must.

// A userID is read without the random part of an alias.
type userID string

func (u *userID) UnmarshalText(text []byte) error {
	id, _, _ := strings.Cut(string(text), ":")
	*u = userID(id)
	return nil
}

type claimView struct {
	ID          string
	Coupon      string `json:"coupon_id"`
	User        userID `json:"user_id"`
	Status      status
	Code        string
	Details     struct{ PIN string }
	RedeemedFor string `json:"redeemed_for"`
	ReservedFor string `json:"reserved_for"`
}

func (cl *claim) view() claimView {
	v := claimView{ID: cl.id, Coupon: cl.coupon.id, User: userID(cl.holder.shownAs()), Status: cl.status, RedeemedFor: cl.redeemedFor, ReservedFor: cl.reservedFor}
	if cl.shown {
		v.Code, v.Details.PIN = cl.code, cl.batch.pins[cl.code]
	}
	if cl.coupon.Kind == shared && cl.stands() {
		v.Code = cl.coupon.Code
	}
	return v
}

// ledgerRow is a line of the export.
type ledgerRow struct {
	claimView
	Batch string `json:"batch_id"`
}

// unreserved leaves the reservation out, which only answers and wallets show.
func (r ledgerRow) unreserved() ledgerRow {
	r.ReservedFor = ""
	return r
}

type batchView struct {
	ID         string
	Online     bool
	Size, Left int
}

type entryView struct {
	ID       string
	User     userID `json:"user_id"`
	Status   entryStatus
	Position int
}

// whileWaiting leaves out the position of an entry that no longer needs one.
func (v entryView) whileWaiting() entryView {
	if v.Status != waiting {
		v.Position = 0
	}
	return v
}

type stockView struct{ Total, Available, Offline, Claimed, Queued int }

type drawView struct{ Frozen, Made bool }

func (d *drawView) UnmarshalJSON(text []byte) error {
	var shown struct {
		Digest *string `json:"entries_digest"`
		Secret *string
	}
	err := json.Unmarshal(text, &shown)
	*d = drawView{shown.Digest != nil, shown.Secret != nil}
	return err
}

type couponView struct {
	ledger  []ledgerRow
	batches []batchView
	entries []entryView
	stock   stockView
	draw    drawView
}

func (c *coupon) view() couponView {
	v := couponView{stock: stockView{Claimed: c.claimed()}, draw: drawView{c.line.draw.frozen, c.line.draw.made}}
	for _, cl := range c.claims {
		v.ledger = append(v.ledger, ledgerRow{cl.view(), cl.batch.id}.unreserved())
	}
	for _, b := range where(c.batches, func(b *batch) bool { return !b.deleted }) {
		v.batches = append(v.batches, batchView{b.id, b.online, b.size, c.left(b)})
		if b.online && c.live() {
			v.stock.Available += c.left(b)
		} else {
			v.stock.Offline += c.left(b)
		}
	}
	v.stock.Total = v.stock.Available + v.stock.Offline + v.stock.Claimed
	for _, e := range c.line.entries {
		v.entries = append(v.entries, entryView{e.id, userID(e.holder.shownAs()), e.status, e.position}.whileWaiting())
	}
	return v
}

package mail

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"doorbuster/internal/coupon"
	"doorbuster/internal/ledger"
	"doorbuster/internal/ledger/entry"
	"doorbuster/internal/ledger/feed"
	"doorbuster/internal/store"
)

// recordStep is the most mails in one statement.
const recordStep = 1000

// draft is a change that calls for a mail, if its coupon sends any.
type draft struct {
	ledger.UserCoupon
	kind    Kind
	claim   int64
	entry   string // the id, for a loss
	paid    bool   // the claim was held before
	soldOut bool   // the entry has not lost, and waits for stock that may never come
}

// Record turns the next page of the feed into mails. It needs no mail server, and so never waits for one.
func (o Outbox) Record(ctx context.Context) (more bool, err error) {
	return feed.Consume(ctx, o.DB, "mail", func(tx pgx.Tx, rows []feed.Row) error {
		for drafts := range slices.Chunk(draftsOf(rows), recordStep) {
			if err := record(ctx, tx, drafts); err != nil {
				return err
			}
		}
		return nil
	})
}

func draftsOf(rows []feed.Row) (drafts []draft) {
	add := func(of, user string, d draft) {
		if d.kind != "" && IsAddress(user) && !coupon.IsRehearsal(of) {
			d.Coupon, d.User = of, user
			drafts = append(drafts, d)
		}
	}
	for _, row := range rows {
		for c := range ledger.ClaimChanges(row) {
			add(c.Coupon, c.User, draft{kind: kindOf(c), claim: c.ID, paid: c.From == ledger.Held})
		}
		for _, c := range entry.Changes(row) {
			if c.Status == entry.Lost || c.Status == entry.Skipped || c.Status == entry.Waiting { // a winner hears of their claim
				add(c.Coupon, c.User, draft{kind: Lost, entry: c.ID, soldOut: c.Status == entry.Waiting})
			}
		}
	}
	return drafts
}

func kindOf(c ledger.ClaimChange) Kind {
	switch {
	case c.Event != "": // a reservation is a step of the shop's checkout, and no news
	case c.Follows: // one mail speaks for a whole order
	case c.Status == ledger.Confirmed && (c.From == ledger.Pending || c.From == ledger.Held):
		return Claimed
	case c.Status == ledger.Held && c.From == ledger.Pending:
		return Held
	case c.Status == ledger.Expired:
		return Expired
	}
	return ""
}

func record(ctx context.Context, tx pgx.Tx, drafts []draft) error {
	coupons, err := mailingCoupons(ctx, tx, drafts)
	if err != nil {
		return err
	}
	drafts = slices.DeleteFunc(drafts, func(d draft) bool {
		c := coupons[d.Coupon]
		// A draw with an end tells its losers then. A waiting list is sold out by its nature.
		return c == nil || d.soldOut && (c.EndsAt != nil || !coupon.HasDraw(c.Allocation))
	})
	if len(drafts) == 0 {
		return nil
	}
	if err := markWins(ctx, tx, drafts, coupons); err != nil {
		return err
	}
	return insert(ctx, tx, drafts)
}

// mailingCoupons returns, by id, those of the drafts' coupons that send mail.
func mailingCoupons(ctx context.Context, db store.Querier, drafts []draft) (map[string]*coupon.Coupon, error) {
	ids := make([]string, len(drafts))
	for i, d := range drafts {
		ids[i] = d.Coupon
	}
	slices.Sort(ids)
	coupons, err := coupon.GetAll(ctx, db, slices.Compact(ids))
	mailing := make(map[string]*coupon.Coupon)
	for i, c := range coupons {
		if c.Mail {
			mailing[c.ID] = &coupons[i]
		}
	}
	return mailing, err
}

// markWins changes the kind of each new claim that an entry has won. An entry has its claim's id before the claim is made.
func markWins(ctx context.Context, db store.Querier, drafts []draft, coupons map[string]*coupon.Coupon) error {
	wins := map[Kind]Kind{Claimed: Won, Held: WonHeld}
	var candidates []*draft
	var pairs []ledger.UserCoupon
	for i, d := range drafts {
		if wins[d.kind] != "" && !d.paid && coupons[d.Coupon].Allocation != coupon.FirstCome {
			candidates, pairs = append(candidates, &drafts[i]), append(pairs, d.UserCoupon)
		}
	}
	if len(pairs) == 0 {
		return nil
	}
	entries, err := entry.Find(ctx, db, pairs)
	for i, d := range candidates {
		if entries[i].ClaimID == d.claim {
			d.kind = wins[d.kind]
		}
	}
	return err
}

func insert(ctx context.Context, tx pgx.Tx, drafts []draft) error {
	var keys, users, coupons, kinds []string
	var claims []int64
	var urgencies []int
	for _, d := range drafts {
		keys = append(keys, keyOf(d.User, fmt.Sprintf("%s %s %d %s", d.Coupon, d.kind, d.claim, d.entry)))
		users, coupons, claims = append(users, d.User), append(coupons, d.Coupon), append(claims, d.claim)
		kinds, urgencies = append(kinds, string(d.kind)), append(urgencies, urgency[d.kind])
	}
	_, err := tx.Exec(ctx, `INSERT INTO mails (key, user_id, coupon_id, claim_id, kind, urgency)
		SELECT * FROM unnest($1::text[], $2::text[], $3::text[], $4::bigint[], $5::text[], $6::smallint[]) ON CONFLICT (key) DO NOTHING`,
		keys, users, coupons, claims, kinds, urgencies)
	if err != nil {
		return fmt.Errorf("put mails into the outbox: %w", err)
	}
	return nil
}

// keyOf depends on nothing but the news, so that news which a restore makes happen again has the Message-ID that it had.
func keyOf(owner, news string) string {
	sum := sha256.Sum256([]byte(owner + " " + news))
	return hex.EncodeToString(sum[:16])
}

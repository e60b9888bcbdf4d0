package coupon

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"doorbuster/internal/coupon/lastday"
	"doorbuster/internal/store/crypt"
)

const sampleSize = 3

// Card is a code of an upload as its winner would get it.
type Card struct {
	Code       string            `json:"code"`
	Details    map[string]string `json:"details,omitzero"`
	ValidUntil *time.Time        `json:"valid_until" doc:"The earlier of its own and the coupon's."`
	LastDay    string            `json:"last_day,omitzero" doc:"The same in words and in the upload's time zone, like 31 March 2027."`
}

// sample fills in the first codes that are new. A discreet one has the stored codes too, since a gap would tell which they are.
func (u *Upload) sample(ctx context.Context, tx pgx.Tx, r *Report) (err error) {
	rows, _ := tx.Query(ctx, `SELECT lookup || variant, code, details, least(`+u.validUntil+`, $4) FROM staged s
		WHERE n < $1 AND NOT earlier AND NOT EXISTS (SELECT FROM skipped k WHERE k.n = s.n AND (other_coupon IS NULL OR NOT $3)) ORDER BY n LIMIT $2`,
		u.staged-r.Added+sampleSize, sampleSize, u.Discreet, u.coupon.ValidUntil)
	r.SampleRows, err = crypt.Collect(rows, func(ring *crypt.Ring, row pgx.CollectableRow) (card Card, err error) {
		s := Stored{Coupon: u.coupon.ID}
		if err := row.Scan(&s.Name, &s.Code, &s.Details, &card.ValidUntil); err != nil {
			return card, err
		}
		card.Code, card.Details, err = s.Open(ring)
		return card, err
	})
	if err != nil {
		return fmt.Errorf("sample codes: %w", err)
	}
	for i, card := range r.SampleRows {
		r.Sample = append(r.Sample, card.Code)
		if card.ValidUntil != nil {
			r.SampleRows[i].ValidUntil, r.SampleRows[i].LastDay = new(card.ValidUntil.UTC()), lastday.Words(card.ValidUntil.In(u.zone))
		}
	}
	return nil
}

// warnOfEarlyEnds counts the new codes that nobody could ever claim.
func (u *Upload) warnOfEarlyEnds(ctx context.Context, tx pgx.Tx, r *Report) error {
	opens := u.coupon.StartsAt
	if early := u.coupon.EarlyAccess; early != nil {
		opens = &early.StartsAt
	}
	if opens == nil || u.sellBy == nil || u.sellBy.After(*opens) {
		return nil
	}
	var count int64
	err := tx.QueryRow(ctx, `SELECT count(*) FROM staged s WHERE `+u.validUntil+` <= $1 AND NOT EXISTS (SELECT FROM skipped k WHERE k.n = s.n)`, opens).Scan(&count)
	if err != nil {
		return fmt.Errorf("find codes that expire before the sale: %w", err)
	}
	r.warn("expire_before_sale", count, "Codes that expire before the sale opens, so that nobody will get them: %d. Check the dates, and when the sale starts.")
	return nil
}

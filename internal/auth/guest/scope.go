package guest

import (
	"context"
	"fmt"
	"sync"
	"time"

	"doorbuster/internal/kit/gather"
	"doorbuster/internal/store"
)

const scopeTimeout = 2 * time.Second

// Scope is the coupons of which a guest's token shows anything: those that admit guests, or once did. A shop's
// own tokens may carry the same address as the user id, and the rest of that account is not a guest's to see.
type Scope struct {
	known  sync.Map // the ids of the coupons that were found in scope, which they never leave
	lookUp *gather.Loader[string, bool]
}

// NewScope returns the scope.
func NewScope(db store.Querier) *Scope {
	return &Scope{lookUp: gather.Distinct(scopeTimeout, func(ctx context.Context, coupons []string) (found []bool, err error) {
		err = db.QueryRow(ctx, `SELECT ARRAY(SELECT EXISTS (SELECT FROM guest_coupons WHERE coupon_id = id)
			FROM unnest($1::text[]) WITH ORDINALITY AS asked (id, n) ORDER BY n)`, coupons).Scan(&found)
		if err != nil {
			return nil, fmt.Errorf("look for coupons that admit guests: %w", err)
		}
		return found, nil
	})}
}

// Has reports whether a coupon is in scope.
func (s *Scope) Has(ctx context.Context, coupon string) (bool, error) {
	if _, known := s.known.Load(coupon); known {
		return true, nil
	}
	found, err := s.lookUp.Get(ctx, coupon)
	if found {
		s.known.Store(coupon, true)
	}
	return found, err
}

// EverAdmittedTo reports whether a coupon admits guests, or once did.
func EverAdmittedTo(ctx context.Context, db store.Querier, coupon string) (admitted bool, err error) {
	if err := db.QueryRow(ctx, `SELECT EXISTS (SELECT FROM guest_coupons WHERE coupon_id = $1)`, coupon).Scan(&admitted); err != nil {
		return false, fmt.Errorf("ask whether %s has admitted guests: %w", coupon, err)
	}
	return admitted, nil
}

// Among reports, for each of a coupon's entrants, whether they may have entered as a guest.
func Among(ctx context.Context, db store.Querier, coupon string, users []string) (are []bool, err error) {
	err = db.QueryRow(ctx, `SELECT ARRAY(SELECT EXISTS (SELECT FROM guest_coupons WHERE coupon_id = $1)
		AND EXISTS (SELECT FROM guests WHERE mailbox = erasure_digest(who))
		FROM unnest($2::text[]) WITH ORDINALITY AS asked (who, n) ORDER BY n)`, coupon, users).Scan(&are)
	if err != nil {
		return nil, fmt.Errorf("look for guests among entrants: %w", err)
	}
	return are, nil
}

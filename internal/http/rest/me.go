package rest

import (
	"context"
	"slices"

	"doorbuster/internal/kit/page"
	"doorbuster/internal/ledger"
	"doorbuster/internal/ledger/entry"
	"doorbuster/internal/ledger/points"
	"doorbuster/internal/notify"
	"doorbuster/internal/sale/claim"
)

type getMeInput struct {
	With    []string `query:"with" enum:"points,wishes,inbox" doc:"What to add to the claims and the entries, separated by commas. A guest gets none of these."`
	Coupons []string `query:"coupons" doc:"Up to 32 coupons that early_access should cover even if they are not listed, separated by commas."`
}

// belongings is all that a page shows of one user. Each list is the first page of its own route.
type belongings struct {
	Claims      page.Page[ledger.Claim] `json:"claims"`
	Entries     page.Page[entry.Entry]  `json:"entries"`
	EarlyAccess []claim.EarlyStart      `json:"early_access" nullable:"true" doc:"The sales that open early for this user and have not opened for everybody. Null if that cannot be told at the moment."`
	Points      *points.Purse           `json:"points,omitzero"`
	Wishes      []string                `json:"wishes,omitzero" nullable:"false" doc:"The ids of the coupons that the user has saved."`
	Inbox       *notify.InboxPage       `json:"inbox,omitzero"`
	LastEventID string                  `json:"last_event_id" doc:"A stream that resumes after this id tells of every change that this answer lacks."`
}

// getMe answers from batched reads only, since every shopper of a crowd calls it.
func (a *api) getMe(ctx context.Context, in *getMeInput) (*reply[belongings], error) {
	user := exchangeOf(ctx).User
	// The stream's place is taken first, and entries are read before the claims that they may have won.
	own := belongings{LastEventID: a.Streams.Place().String()}
	var err error
	if own.Entries, err = a.myEntries(ctx, page.Request{}); err != nil {
		return nil, err
	}
	if own.Claims, err = a.myClaims(ctx, page.Request{}); err != nil {
		return nil, err
	}
	own.EarlyAccess = a.Claimer.EarlyStarts(ctx, exchangeOf(ctx).Visitor, in.Coupons)
	if exchangeOf(ctx).Guest {
		return answer(own, nil)
	}
	if slices.Contains(in.With, "points") {
		purse, err := a.Bank.Purse(ctx, user)
		if err != nil {
			return nil, err
		}
		own.Points = &purse
	}
	if slices.Contains(in.With, "wishes") {
		if own.Wishes, err = a.Discovery.Wishes.Coupons(ctx, user); err != nil {
			return nil, err
		}
	}
	if slices.Contains(in.With, "inbox") {
		inbox, err := a.Inbox.List(ctx, user, page.Request{})
		if err != nil {
			return nil, err
		}
		own.Inbox = &inbox
	}
	return answer(own, nil)
}

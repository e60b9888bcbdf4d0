package privacy

import (
	"context"
	"fmt"
	"math"

	"doorbuster/internal/admin/actionlog"
	"doorbuster/internal/admin/job"
	"doorbuster/internal/admin/support"
	"doorbuster/internal/auth"
	"doorbuster/internal/auth/guest"
	"doorbuster/internal/discover"
	"doorbuster/internal/kit/page"
	"doorbuster/internal/ledger"
	"doorbuster/internal/ledger/entry"
	"doorbuster/internal/ledger/points"
	"doorbuster/internal/notify"
	"doorbuster/internal/notify/mail"
	"doorbuster/internal/sale/audience"
	"doorbuster/internal/store"
)

// Export is all that is stored about a user. The feed and webhook deliveries only repeat parts of it.
type Export struct {
	points.Account
	Points    []points.Movement  `json:"points" nullable:"false"`
	Claims    []support.Case     `json:"claims" nullable:"false"`
	Entries   []entry.Entry      `json:"entries" nullable:"false"`
	Notices   []notify.Notice    `json:"notices" nullable:"false"`
	Mails     []mail.Mail        `json:"mails" nullable:"false"`
	Audiences []string           `json:"audiences" nullable:"false"`
	Actions   []actionlog.Action `json:"actions" nullable:"false" doc:"What staff did for them."`
	Jobs      []job.Mention      `json:"jobs" nullable:"false" doc:"The jobs for lists that have passed them over, or have not reached them."`
	Guest     *guest.Record      `json:"guest,omitzero" doc:"If they have signed in by mail."`
	discover.Record
}

// Export returns what is stored about a user, with codes only for those who may read them.
func (o *Officer) Export(ctx context.Context, who auth.Actor, user string) (e Export, err error) {
	if user, err = o.Resolve(ctx, who, user); err != nil {
		return e, err
	}
	if err := auth.CheckUser(user); err != nil {
		return e, err
	}
	e, err = o.collect(ctx, who, user)
	if err != nil {
		return e, err
	}
	// The line does not name the user, or an export would undo an erasure.
	return e, actionlog.Record(ctx, o.DB, actionlog.By(who, "user.export", "", fmt.Sprintf("claims: %d", len(e.Claims))))
}

func (e *Export) isEmpty() bool {
	return e.Guest == nil && len(e.Points)+len(e.Claims)+len(e.Entries)+len(e.Notices)+len(e.Mails)+len(e.Audiences)+len(e.Actions)+len(e.Jobs)+len(e.Wishes)+len(e.CheckIns) == 0
}

func (o *Officer) collect(ctx context.Context, who auth.Actor, user string) (e Export, err error) {
	e.Points, err = page.All(func(req page.Request) (page.Page[points.Movement], error) {
		statement, err := points.NewBank(o.DB).Statement(ctx, user, req)
		e.Account = statement.Account
		return statement.Page, err
	})
	if err != nil {
		return e, err
	}
	e.Claims, err = o.claimsOf(ctx, who, user)
	if err != nil {
		return e, err
	}
	e.Entries, err = entriesOf(ctx, o.DB, user)
	if err != nil {
		return e, err
	}
	for i := range e.Entries {
		e.Entries[i].Claim = nil // it is among the claims
	}
	e.Notices, err = page.All(func(req page.Request) (page.Page[notify.Notice], error) {
		inbox, err := notify.NewInbox(o.DB).List(ctx, user, req)
		return inbox.Page, err
	})
	if err != nil {
		return e, err
	}
	e.Mails, err = page.All(func(req page.Request) (page.Page[mail.Mail], error) {
		return mail.Outbox{DB: o.DB}.List(ctx, who.Coupons, user, req)
	})
	if err != nil {
		return e, err
	}
	e.Audiences, err = audience.Of(ctx, o.DB, user)
	if err != nil {
		return e, err
	}
	e.Actions, err = page.All(func(req page.Request) (page.Page[actionlog.Action], error) {
		return actionlog.List(ctx, o.DB, who.Coupons, actionlog.Filter{User: user}, req)
	})
	if err != nil {
		return e, err
	}
	e.Jobs, err = job.Mentions(ctx, o.DB, user)
	if err != nil {
		return e, err
	}
	e.Guest, err = guest.RecordOf(ctx, o.DB, user)
	if err != nil {
		return e, err
	}
	e.Record, err = discover.RecordOf(ctx, o.DB, user)
	return e, err
}

func (o *Officer) claimsOf(ctx context.Context, who auth.Actor, user string) ([]support.Case, error) {
	claims, err := page.All(func(req page.Request) (page.Page[ledger.Claim], error) { return o.Wallet.List(ctx, user, req) })
	if err != nil {
		return nil, err
	}
	return o.Desk.Cases(ctx, who, claims)
}

func entriesOf(ctx context.Context, db store.Querier, user string) ([]entry.Entry, error) {
	entries, err := entry.OfUsers(ctx, db, []entry.UserPage{{User: user, Limit: math.MaxInt}})
	return append([]entry.Entry{}, entries[0]...), err
}

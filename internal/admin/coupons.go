package admin

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"doorbuster/internal/admin/actionlog"
	"doorbuster/internal/auth"
	"doorbuster/internal/coupon"
	"doorbuster/internal/kit/problem"
	"doorbuster/internal/ledger"
	"doorbuster/internal/ledger/entry"
	"doorbuster/internal/lock"
	"doorbuster/internal/sale/audience"
	"doorbuster/internal/stock/oplog"
)

var errStale = problem.New(problem.Stale, "the coupon was edited since you read it; read it again and repeat your edit")

// Coupons makes, edits, shows and ends coupons.
type Coupons struct {
	runner
	addresses *audience.AddressFinder
}

// NewCoupons returns the operations on coupons.
func NewCoupons(config Config) Coupons { return Coupons{runner{config}, new(audience.AddressFinder)} }

// Edit changes a coupon's definition by calling change, possibly more than once. If revisions is not nil, the edit is refused as stale
// unless it contains the coupon's present revision.
func (cs Coupons) Edit(ctx context.Context, who auth.Actor, id string, revisions []int64, change func(*coupon.Definition) error) (View, error) {
	trial, err := coupon.Get(ctx, cs.DB, id)
	if err != nil {
		return View{}, err
	}
	if trial.ArchivedAt != nil {
		return cs.editArchived(ctx, who, id, revisions, change)
	}
	earlier, stored := trial, fieldsOf(trial.Definition)
	if err := change(&trial.Definition); err != nil {
		return View{}, err
	}
	if err := cs.checkMail(&earlier.Definition, &trial.Definition); err != nil {
		return View{}, err
	}
	var claimed int64
	if recountsRounds(&earlier, &trial) {
		claimed, err = cs.claimedBefore(ctx, id, trial.RoundsFrom(time.Now()))
	}
	if err != nil {
		return View{}, err
	}
	trial.CountRounds(&earlier, time.Now(), claimed)
	mode, enforce := lock.Read, cs.Reconciler.Sync
	if trial.WantedShards() != earlier.WantedShards() {
		mode, enforce = lock.Write, cs.Reconciler.Repair
	} else if onlyPauses(stored, fieldsOf(trial.Definition)) {
		mode = noLock
	}
	err = cs.run(ctx, actionlog.By(who, "coupon.edit", id, ""), mode, func(ctx context.Context, op operation) error {
		err := op.commit(ctx, func(tx pgx.Tx) (string, error) {
			return edit{who.Coupons, &earlier, &trial, revisions, claimed, change}.commit(ctx, tx)
		})
		if err != nil {
			return err
		}
		return op.enforce(ctx, enforce)
	})
	return cs.viewAfter(ctx, id, err)
}

// editArchived has nothing to take to Redis, where an archived coupon no longer is.
func (cs Coupons) editArchived(ctx context.Context, who auth.Actor, id string, revisions []int64, change func(*coupon.Definition) error) (View, error) {
	err := cs.run(ctx, actionlog.By(who, "coupon.edit", id, ""), noLock, func(ctx context.Context, op operation) error {
		return op.commit(ctx, func(tx pgx.Tx) (string, error) {
			var before map[string]json.RawMessage
			after, err := coupon.EditArchived(ctx, tx, id, func(c *coupon.Coupon) error {
				if revisions != nil && !slices.Contains(revisions, c.Revision) {
					return errStale
				}
				before = fieldsOf(c.Definition)
				return change(&c.Definition)
			})
			return describeEdit(before, fieldsOf(after.Definition)), err
		})
	})
	return cs.viewAfter(ctx, id, err)
}

// checkMail refuses to turn on a field that needs a mail server, if there is none. A coupon that has such a field can still be edited.
func (cs Coupons) checkMail(before, after *coupon.Definition) error {
	const advice = "needs a mail server; set DOORBUSTER_SMTP_URL, DOORBUSTER_MAIL_FROM and DOORBUSTER_PUBLIC_URL for the API and the worker"
	switch {
	case cs.CanMail:
	case after.Guests && !before.Guests:
		return problem.New(problem.Invalid, "{guests} "+advice)
	case after.Mail && !before.Mail:
		return problem.New(problem.Invalid, "{mail} "+advice)
	}
	return nil
}

func (cs Coupons) claimedBefore(ctx context.Context, id string, t time.Time) (int64, error) {
	if err := cs.settle(ctx, id); err != nil {
		return 0, err
	}
	return ledger.ClaimedBefore(ctx, cs.DB, id, t)
}

// edit is a change that has been tried on a coupon as it was read earlier.
type edit struct {
	scope          auth.Scope
	earlier, trial *coupon.Coupon
	revisions      []int64
	claimed        int64
	change         func(*coupon.Definition) error
}

func (e edit) commit(ctx context.Context, tx pgx.Tx) (detail string, err error) {
	var line *entry.Line
	if entry.Affected(&e.earlier.Definition, &e.trial.Definition) || startsCharging(&e.earlier.Definition, &e.trial.Definition) {
		line, err = entry.Lock(ctx, tx, e.trial.ID, e.trial.Allocation)
	}
	if err == nil && e.trial.Code != e.earlier.Code {
		err = freeSharedCode(ctx, tx, e.scope, e.trial.Code)
	}
	if err != nil {
		return "", err
	}
	var before coupon.Coupon
	after, err := coupon.Edit(ctx, tx, e.trial.ID, func(c *coupon.Coupon) error {
		if e.revisions != nil && !slices.Contains(e.revisions, c.Revision) {
			return errStale
		}
		before = *c
		err := e.change(&c.Definition)
		c.CountRounds(&before, time.Now(), e.claimed)
		return err
	})
	if err != nil {
		return "", hideCodesOwner(e.scope, err)
	}
	if startsCharging(&before.Definition, &after.Definition) {
		if err := checkCharging(ctx, tx, line); err != nil {
			return "", err
		}
	}
	if entry.Affected(&before.Definition, &after.Definition) {
		if line == nil || entry.Affected(&line.Coupon.Definition, &before.Definition) { // another edit came in between
			return "", errStale
		}
		if err := line.Revise(ctx, tx, &after); err != nil {
			return "", err
		}
	}
	if err := e.checkGroup(ctx, tx, &before, &after); err != nil {
		return "", err
	}
	return describeEdit(fieldsOf(before.Definition), fieldsOf(after.Definition)), useLists(ctx, tx, &after)
}

func (e edit) checkGroup(ctx context.Context, tx pgx.Tx, before, after *coupon.Coupon) error {
	err := requireOwnGroup(ctx, tx, e.scope, &before.Definition, &after.Definition)
	if err == nil && after.Group != before.Group {
		err = coupon.RefuseLookalikeGroup(ctx, tx, after)
	}
	if err != nil || !entry.Regrouped(&before.Definition, &after.Definition) {
		return err
	}
	return entry.CheckGroup(ctx, tx, after)
}

// freeSharedCode takes a shared code from an archived coupon of the scope, unless a claim of it is still to be redeemed.
func freeSharedCode(ctx context.Context, tx pgx.Tx, scope auth.Scope, code string) error {
	found, err := coupon.FindExactly(ctx, tx, code)
	if errors.Is(err, coupon.ErrNoCode) || err == nil && (found.Unit != coupon.SharedUnit || !scope.Has(found.Coupon)) {
		return nil
	}
	if err != nil {
		return err
	}
	layout, err := oplog.Read(ctx, tx, found.Coupon)
	if err != nil || layout.Shards > 0 || layout.Generation == 0 { // only archiving takes a coupon out of Redis
		return err
	}
	usable, err := ledger.StillUsable(ctx, tx, found.Coupon, 1)
	if err != nil {
		return err
	}
	if len(usable) > 0 {
		return problem.New(problem.AlreadyExists, "{code} still belongs to the archived coupon %q, because its claim %d can be redeemed. To free it, "+
			"edit that coupon's valid_until to now, which ends all its unused claims but those that are reserved or extended, or cancel the claim", found.Coupon, usable[0].ID)
	}
	return coupon.DropShared(ctx, tx, found.Coupon)
}

// Archive ends a coupon and frees its memory in Redis. Its claims stand.
func (cs Coupons) Archive(ctx context.Context, who auth.Actor, id string) (View, error) {
	err := cs.runExclusive(ctx, actionlog.By(who, "coupon.archive", id, ""), func(ctx context.Context, op operation) error {
		err := op.commit(ctx, func(tx pgx.Tx) (string, error) {
			if err := coupon.Archive(ctx, tx, id); err != nil {
				return "", err
			}
			return "archived", audience.Use(ctx, tx, id, nil)
		})
		if err != nil {
			return err
		}
		return op.enforce(ctx, cs.Reconciler.Repair)
	})
	return cs.viewAfter(ctx, id, err)
}

// Rebuild makes a coupon's live stock afresh from the ledger. Claims are turned
// away for as long as that takes.
func (cs Coupons) Rebuild(ctx context.Context, who auth.Actor, id string) (View, error) {
	err := cs.runExclusive(ctx, actionlog.By(who, "coupon.rebuild", id, ""), func(ctx context.Context, op operation) error {
		if err := op.commit(ctx, func(pgx.Tx) (string, error) { return "from the ledger", nil }); err != nil {
			return err
		}
		// A caller who hangs up must not leave the coupon closed.
		return cs.Reconciler.Rebuild(context.WithoutCancel(ctx), id)
	})
	return cs.viewAfter(ctx, id, err)
}

// Restock puts the units that were set aside back on sale.
func (cs Coupons) Restock(ctx context.Context, who auth.Actor, id string) (View, error) {
	err := cs.run(ctx, actionlog.By(who, "coupon.restock", id, ""), lock.Read, func(ctx context.Context, op operation) error {
		err := op.commit(ctx, func(tx pgx.Tx) (string, error) {
			c, err := coupon.Get(ctx, tx, id)
			if err != nil {
				return "", err
			}
			if err := c.RequireActive(); err != nil {
				return "", err
			}
			units, err := ledger.Restock(ctx, tx, id)
			if units == 0 {
				return "", err
			}
			return fmt.Sprintf("%d units that were set aside", units), err
		})
		if err != nil {
			return err
		}
		return op.enforce(ctx, cs.Reconciler.Sync)
	})
	return cs.viewAfter(ctx, id, err)
}

func fieldsOf(d coupon.Definition) (fields map[string]json.RawMessage) {
	encoded, _ := json.Marshal(d)        // it was read from JSON or from the database
	_ = json.Unmarshal(encoded, &fields) // at worst the log says less
	return fields
}

// onlyPauses reports whether an edit changes no field other than paused. It overwrites that field in after.
func onlyPauses(before, after map[string]json.RawMessage) bool {
	after["paused"] = before["paused"]
	return describeEdit(before, after) == ""
}

func describeEdit(before, after map[string]json.RawMessage) string {
	var changes []string
	for _, name := range slices.Sorted(maps.Keys(after)) {
		switch was, is := string(before[name]), string(after[name]); {
		case was == is:
		case name == "code": // viewers can read the log, but may not see a shared code
			changes = append(changes, "code changed")
		default:
			changes = append(changes, fmt.Sprintf("%s from %.60s to %.60s", name, was, is))
		}
	}
	return strings.Join(changes, "; ")
}

// SetPublicValue mixes a value that nobody could foresee into a raffle's draw.
func (cs Coupons) SetPublicValue(ctx context.Context, who auth.Actor, id, value string) error {
	if _, err := coupon.Get(ctx, cs.DB, id); err != nil {
		return err
	}
	return entry.SetPublicValue(ctx, cs.DB, id, value, func(tx pgx.Tx) error {
		return actionlog.Record(ctx, tx, actionlog.By(who, "draw.public_value", id, strconv.Quote(value)))
	})
}

package admin

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"

	"doorbuster/internal/auth"
	"doorbuster/internal/coupon"
	"doorbuster/internal/kit/problem"
	"doorbuster/internal/ledger/entry"
)

// Groups and codes are unique in the whole installation. This file keeps a narrow actor from reaching other coupons through them.

var errCodeTaken = problem.New(problem.AlreadyExists, "{code} is taken; choose another")

// requireOwnGroup refuses a coupon that joins, or changes the rule of, a group with coupons outside the scope. That would decide who
// may claim those.
func requireOwnGroup(ctx context.Context, tx pgx.Tx, scope auth.Scope, before, after *coupon.Definition) error {
	if !scope.Narrow() || after.Group == "" || before.Group == after.Group && before.OneEntryPerGroup == after.OneEntryPerGroup {
		return nil
	}
	if err := entry.LockGroup(ctx, tx, after.Group); err != nil {
		return err
	}
	own, err := coupon.GroupIsWithin(ctx, tx, after.Group, scope)
	if err != nil || own {
		return err
	}
	return problem.New(problem.Forbidden, "{group} is not yours alone, so you cannot join it or change its rule; choose another name")
}

// hideCodesOwner takes out of a refusal which coupon has a code.
func hideCodesOwner(scope auth.Scope, err error) error {
	if refusal, ok := errors.AsType[*problem.Error](err); ok && scope.Narrow() && refusal.Reason == problem.AlreadyExists && refusal.Field == "code" {
		return errCodeTaken
	}
	return err
}

// hideOtherCoupons leaves an upload's codes that are stored elsewhere as plain duplicates.
func hideOtherCoupons(scope auth.Scope, r *coupon.Report) {
	if scope.Narrow() {
		r.Withdraw("of_another_coupon", "of_archived_coupon")
	}
}

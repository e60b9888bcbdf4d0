package rest

import (
	"context"

	"doorbuster/internal/admin/audit"
)

// Audits names the use case behind the audit.
type Audits struct {
	Auditor *audit.Auditor
}

func (a *api) auditRoutes() {
	route(a, viewer, op("audit-coupon", "GET /v1/admin/coupons/{id}/audit", "Compare live stock with the ledger; safe during a sale"), a.auditCoupon)
}

func (a *api) auditCoupon(ctx context.Context, in *couponPath) (*reply[audit.Report], error) {
	return answer(a.Audits.Auditor.Audit(ctx, in.ID))
}

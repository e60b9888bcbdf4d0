package rest

import (
	"context"

	"doorbuster/internal/admin/audit"
	"doorbuster/internal/admin/doctor"
	"doorbuster/internal/ledger/era"
)

func (a *api) auditRoutes() {
	route(a, viewer.of(sifted), op("get-health", "GET /v1/admin/health", "Say which parts are down just now"), a.getHealth)
	route(a, viewer.of(installation), op("examine", "GET /v1/admin/doctor", "Run the doctor's checks"), a.examine)
	route(a, viewer.of(pathCoupon), op("audit-coupon", "GET /v1/admin/coupons/{id}/audit", "Compare live stock with the ledger; safe during a sale"), a.auditCoupon)
}

func (a *api) auditCoupon(ctx context.Context, in *couponPath) (*reply[audit.Report], error) {
	if status := a.Eras.Status(); status.State == era.Stopped { // no audit can pass a ledger that may lack claims
		return nil, status.Refusal()
	}
	report, err := a.Auditor.Audit(ctx, in.ID)
	if exchangeOf(ctx).Actor.Coupons.Narrow() {
		report.Conceal()
	}
	return answer(report, err)
}

func (a *api) getHealth(ctx context.Context, _ *struct{}) (*reply[doctor.Health], error) {
	health := a.Doctor.Health(ctx)
	if exchangeOf(ctx).Actor.Coupons.Narrow() {
		health.Conceal()
	}
	return answer(health, nil)
}

func (a *api) examine(ctx context.Context, _ *struct{}) (*reply[doctor.Report], error) {
	return answer(a.Doctor.Examine(ctx), nil)
}

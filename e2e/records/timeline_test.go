package records_test

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"doorbuster/e2e/rig"
	"doorbuster/internal/admin/report"
	"doorbuster/internal/coupon"
	"doorbuster/internal/discover"
	"doorbuster/internal/testbed"
)

func reportOf(api *rig.API, id string) report.Totals {
	return rig.As[report.Totals](api.Admin().Get(coupons + id + "/report").Want(http.StatusOK))
}

func TestTheTimelineFollowsReturnsAndRestocks(t *testing.T) {
	site, api := serve(t)
	api.Sale("spring", `"hold_seconds": 600`, 0)
	read := func() report.Timeline {
		return rig.As[report.Timeline](api.Admin().Get(coupons + "spring/timeline").Want(http.StatusOK))
	}
	sellOuts := func() (list []string) {
		for _, s := range read().SellOuts {
			list = append(list, fmt.Sprint(s.After, " ", s.Claimed))
		}
		return list
	}
	equal(t, "steps without stock", len(read().Steps), 0)
	addBatch(api, "spring", numbered("A", 1))
	addBatch(api, "spring", numbered("B", 1))
	api.Admin().Patch(addBatch(api, "spring", numbered("WITHDRAWN", 5)), `{"online": false}`).Want(http.StatusOK)
	heldBack := rig.As[coupon.Report](upload(api, "spring", "", numbered("C", 1)).Want(http.StatusCreated))

	ada := win(api, "spring", "ada")
	equal(t, "sell-outs after one batch of two", sellOuts(), nil)
	bob := win(api, "spring", "bob")
	equal(t, "the first sell-out", read().SellOuts, []report.SellOut{{
		After: report.Start, OpenedAt: ada.ClaimedAt.UTC(), SoldOutAt: bob.ClaimedAt.UTC(),
		Seconds: float64(bob.ClaimedAt.Sub(ada.ClaimedAt).Milliseconds()) / 1000, Claimed: 2,
	}})

	api.Service().Post(fmt.Sprintf("/v1/claims/%d/cancel", ada.ID), "{}").Want(http.StatusOK)
	testbed.Eventually(t, "the unit is sold again", func() bool { return api.For("cy").Claim("spring").Status == http.StatusCreated })
	equal(t, "sell-outs after a return", sellOuts(), []string{"start 2"})
	api.Admin().Patch(fmt.Sprintf("%sspring/batches/%d", coupons, *heldBack.ID), `{"online": true}`).Want(http.StatusOK)
	win(api, "spring", "dee")
	equal(t, "sell-outs after a restock", sellOuts(), []string{"start 2", "restock 3"})

	execute(t, site, `INSERT INTO claims (id, unit, claimed_at, ended_at, slot, user_limit, holds, shown, coupon_id, user_id, status)
		SELECT 1, unit, claimed_at, now(), 0, 1, false, false, coupon_id, 'eve', 'rejected' FROM claims WHERE user_id = 'dee'`)
	var sum report.Step
	for _, step := range read().Steps {
		sum = report.Step{Won: sum.Won + step.Won, Returned: sum.Returned + step.Returned, Claimed: step.Claimed}
	}
	equal(t, "the steps together", sum, report.Step{Won: 4, Returned: 1, Claimed: 3})

	totals := reportOf(api, "spring")
	equal(t, "the report's timeline", totals.Timeline, read())
	funnel := rig.As[discover.Funnel](api.Admin().Get(coupons + "spring/funnel").Want(http.StatusOK))
	equal(t, "all claims, and those that stand by the report and the funnel", [3]int64{totals.Claims, totals.Standing, funnel.Total.Standing}, [3]int64{5, 3, 3})
	api.Admin().Get(coupons+"nothing/timeline").Refused(http.StatusNotFound, "not_found")
}

func TestTheReportSetsAGroupSideBySide(t *testing.T) {
	_, api := serve(t)
	api.Sale("red", `"group": "colours"`, 1)
	api.Sale("blue", `"group": "colours"`, 3)
	api.Sale("alone", "", 1)
	win(api, "red", "ada")
	win(api, "blue", "bob")
	api.Admin().Delete(coupons + "red")

	var members []string
	for _, m := range reportOf(api, "blue").Group.Members {
		members = append(members, fmt.Sprint(m.Coupon, " ", m.Archived, m.Standing, m.Unclaimed, m.SellOut != nil))
	}
	equal(t, "the group", members, []string{"blue false 1 2 false", "red true 1 0 true"})
	equal(t, "the group of a coupon without one", reportOf(api, "alone").Group, nil)
}

func TestASaleInRoundsSellsOutByTheRound(t *testing.T) {
	_, api := serve(t)
	start := time.Now().UTC().Add(-time.Minute).Truncate(time.Second)
	api.Sale("daily", fmt.Sprintf(`"starts_at": %q, "rounds": {"at": [%q], "units": 2}`, start.Format(time.RFC3339), start.Format(time.TimeOnly)), 9)
	win(api, "daily", "ada")
	equal(t, "sell-outs with a unit left", len(reportOf(api, "daily").Timeline.SellOuts), 0)
	last := win(api, "daily", "bob")
	got := reportOf(api, "daily").Timeline.SellOuts[0]
	equal(t, "the sell-out", fmt.Sprint(got.After, got.SoldOutAt, got.Claimed), fmt.Sprint(report.Round, last.ClaimedAt.UTC(), 2))
}

func TestCodesThatExpiredDoNotPutOffTheSellOut(t *testing.T) {
	site, api := serve(t)
	api.Sale("cards", "", 2)
	win(api, "cards", "ada")
	execute(t, site, `WITH spoilt AS (UPDATE codes SET valid_until = now() - interval '1 hour' WHERE code = 'CARDS-1' RETURNING *)
		INSERT INTO set_aside SELECT coupon_id, unit, 1, true FROM spoilt`)
	equal(t, "sell-outs", len(reportOf(api, "cards").Timeline.SellOuts), 1)
}

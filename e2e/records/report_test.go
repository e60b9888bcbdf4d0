package records_test

import (
	"bytes"
	"encoding/csv"
	"fmt"
	"io"
	"net/http"
	"testing"

	"github.com/xuri/excelize/v2"

	"doorbuster/e2e/rig"
	"doorbuster/internal/admin/report"
	"doorbuster/internal/cli/client"
	"doorbuster/internal/ledger"
)

// fillLedger records n claims of the coupon's first units, all made at one instant.
func fillLedger(t *testing.T, site *rig.Site, id string, n int) {
	t.Helper()
	execute(t, site, `INSERT INTO claims (id, unit, claimed_at, slot, user_limit, holds, shown, coupon_id, user_id, status)
		SELECT i + 1, (SELECT min(first_unit) FROM batches WHERE coupon_id = $1) + i, '2027-03-01Z', 0, 1, true, true, $1, 'u' || i, 'confirmed'
		FROM generate_series(0, $2::int - 1) i`, id, n)
}

func TestTheReportCountsByBatchStatusAndDay(t *testing.T) {
	site, api := serve(t)
	api.Sale("spring", "", 2)
	addBatch(api, "spring", numbered("LATER", 3))
	for _, user := range []string{"ada", "bob", "cy"} {
		win(api, "spring", user)
	}
	read := func(query string) report.Totals {
		return rig.As[report.Totals](api.Admin().Get(coupons + "spring/report" + query).Want(200))
	}
	equal(t, "claims", read("").Claims, 3)

	api.Service().Post("/v1/codes/redeem", `{"code": "SPRING-0", "order_ref": "o-1"}`).Want(200)
	execute(t, site, `UPDATE claims SET status = 'cancelled', shown = false, holds = false WHERE user_id = 'bob'`)
	// Midnight in Kathmandu is 18:15 UTC.
	execute(t, site, `UPDATE claims SET points = 10,
		claimed_at = CASE user_id WHEN 'ada' THEN timestamptz '2027-03-01 18:14:59Z' ELSE '2027-03-01 18:15:00Z' END`)
	all := report.Tally{Claims: 3, Standing: 2, Points: 20, ByStatus: statuses("confirmed", "redeemed", "cancelled")}
	equal(t, "days in UTC", read("").ByDay, []report.DayTally{{Day: "2027-03-01", Tally: all}})
	got := read("?tz=Asia/Kathmandu")
	equal(t, "the report", got, report.Totals{
		Coupon: "spring", TimeZone: "Asia/Kathmandu", Tally: all, Takings: got.Takings, Timeline: got.Timeline, ByAddress: []report.AddressTally{},
		ByBatch: []report.BatchTally{
			{ID: 1, Size: 2, Online: true, Unclaimed: 1, Tally: report.Tally{Claims: 2, Standing: 1, Points: 10, ByStatus: statuses("redeemed", "cancelled")}},
			{ID: 2, Size: 3, Online: true, Unclaimed: 2, Tally: report.Tally{Claims: 1, Standing: 1, Points: 10, ByStatus: statuses("confirmed")}},
		},
		ByDay: []report.DayTally{
			{Day: "2027-03-01", Tally: report.Tally{Claims: 1, Standing: 1, Points: 10, ByStatus: statuses("redeemed")}},
			{Day: "2027-03-02", Tally: report.Tally{Claims: 2, Standing: 1, Points: 10, ByStatus: statuses("confirmed", "cancelled")}},
		},
	})
	for _, zone := range []string{"Mars/Olympus", "Local", "%2B02:00"} {
		api.Admin().Get(coupons+"spring/report?tz="+zone).Refused(422, "invalid")
	}
	api.Admin().Get(coupons+"nothing/report").Refused(404, "not_found")
}

func TestClaimsAreExportedInEachFormat(t *testing.T) {
	_, api := serve(t)
	api.Sale("spring", "", 0)
	addBatch(api, "spring", "code\n007\n")
	addBatch(api, "spring", "code\n=SUM1\n")
	won := win(api, "spring", "ada")
	api.Service().Post("/v1/codes/redeem", `{"code": "007", "order_ref": "o-1"}`).Want(200)
	win(api, "spring", "@bob")
	export := func(query string) rig.Answer { return api.Admin().Get(coupons + "spring/claims?" + query).Want(200) }

	rows := records(t, export("format=jsonl").Body)
	for name, want := range map[string][]any{
		"code": {"007", "=SUM1"}, "batch_id": {"1", "2"}, "status": {"redeemed", "confirmed"}, "redeemed_for": {"o-1", nil}, "points": {0.0, 0.0},
	} {
		equal(t, name, column(rows, name), want)
	}
	equal(t, "the id", rows[0]["id"], any(fmt.Sprint(won.ID)))
	equal(t, "who has a time of redemption", [2]bool{rows[0]["redeemed_at"] != nil, rows[1]["redeemed_at"] != nil}, [2]bool{true, false})

	file := export("format=csv")
	equal(t, "the name", file.Header.Get("Content-Disposition"), `attachment; filename="spring-claims.csv"`)
	cells, err := csv.NewReader(bytes.NewReader(file.Body)).ReadAll()
	equal(t, "reading the CSV", err, nil)
	equal(t, "cells that could run", cells[2][3:5], []string{"'@bob", "'=SUM1"})

	book, err := excelize.OpenReader(bytes.NewReader(export("format=xlsx").Body))
	equal(t, "opening the workbook", err, nil)
	defer book.Close()
	cells, err = book.GetRows(book.GetSheetName(0))
	equal(t, "reading the workbook", err, nil)
	equal(t, "its codes", []string{cells[0][4], cells[1][4], cells[2][4]}, []string{"code", "007", "=SUM1"})

	for filter, want := range map[string][]any{
		"status=redeemed": {"ada"}, "user_id=%40bob": {"@bob"}, "to=2020-01-01T00:00:00Z": nil, "from=2020-01-01T00:00:00Z&limit=1": {"ada", "@bob"},
	} {
		equal(t, filter, column(records(t, export("format=jsonl&"+filter).Body), "user_id"), want)
	}
	api.Admin().Get(coupons+"spring/claims?format=pdf").Refused(422, "invalid")
	api.Admin().Get(coupons+"nothing/claims?format=csv").Refused(404, "not_found")
}

func TestOnlyTheOwnerExportsCodes(t *testing.T) {
	_, api := serve(t)
	api.Sale("spring", "", 0)
	batch := addBatch(api, "spring", numbered("S", 3))
	addBatch(api, "spring", numbered("NEXT", 1))
	win(api, "spring", "ada")

	equal(t, "the unclaimed", string(api.Admin().Get(batch+"/codes?unclaimed=true").Want(200).Body),
		"code,status,claim_id,user_id\nS-1,unclaimed,,\nS-2,unclaimed,,\n")
	equal(t, "who has them", column(records(t, api.Admin().Get(batch+"/codes?format=jsonl").Want(200).Body), "user_id"), []any{"ada", nil, nil})

	editor := staff(api, "editor")
	editor.Get(batch+"/codes").Refused(403, "forbidden")
	equal(t, "an editor's codes", column(records(t, editor.Get(coupons+"spring/claims?format=jsonl").Want(200).Body), "code"), []any{nil})

	api.Sale("seats", `"kind": "counted"`, 0)
	api.Admin().Get(addBatch(api, "seats", `{"quantity": 3}`)+"/codes").Refused(409, "wrong_state")
	api.Admin().Get(coupons+"seats/batches/1/codes").Refused(404, "not_found")
}

func TestALongExportHasEachClaimOnce(t *testing.T) {
	site, api := serve(t)
	const size = 5001
	api.Sale("seats", `"kind": "counted"`, size)
	fillLedger(t, site, "seats", size)

	rows, err := csv.NewReader(bytes.NewReader(api.Admin().Get(coupons + "seats/claims?format=csv").Want(200).Body)).ReadAll()
	equal(t, "reading the CSV", err, nil)
	equal(t, "rows", len(rows), 1+size)
	for i, row := range rows[1:] {
		equal(t, "the id", row[0], fmt.Sprint(i+1))
	}
}

func TestAnExportThatFailsNeverLooksWhole(t *testing.T) {
	site, api := serve(t)
	const size = 5001
	api.Sale("seats", `"kind": "counted"`, size)
	fillLedger(t, site, "seats", size)
	// The last claim cannot be read, and it is past the first page.
	execute(t, site, `UPDATE claims SET ended_at = 'infinity' WHERE id = $1`, size)

	file, err := client.New(api.URL, rig.AdminKey).Stream(t.Context(), http.MethodGet, coupons+"seats/claims?format=csv", nil)
	equal(t, "the start", err, nil)
	defer file.Close()
	_, err = io.Copy(io.Discard, file)
	equal(t, "the end", err, io.ErrUnexpectedEOF)

	api.Admin().Get(fmt.Sprintf("%sseats/claims?format=csv&user_id=u%d", coupons, size-1)).Refused(503, "unavailable")
}

// statuses counts one claim for each status named, and none for the rest.
func statuses(named ...ledger.Status) report.Statuses {
	counts := report.Statuses{"held": 0, "confirmed": 0, "redeemed": 0, "rejected": 0, "expired": 0, "cancelled": 0}
	for _, status := range named {
		counts[status]++
	}
	return counts
}

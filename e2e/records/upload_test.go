package records_test

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"doorbuster/e2e/rig"
	"doorbuster/internal/admin"
	"doorbuster/internal/coupon"
)

func TestAnUploadThatDoesNotGoThroughLeavesNothing(t *testing.T) {
	_, api := serve(t)
	api.Sale("spring", "", 0)
	const size = 17_000 // some have reached PostgreSQL by the time it fails
	file := numbered("S", size)

	refused := upload(api, "spring", "?online=true", file+"BAD\x07CODE\n").Refused(422, "invalid")
	mentions(t, string(refused.Body), fmt.Sprint(size+1))
	equal(t, "a cut-off upload", sendCutOff(t, api, http.MethodPost, coupons+"spring/batches?online=true", file), 422)
	dry := rig.As[coupon.Report](upload(api, "spring", "?online=true&dry_run=true", file).Want(200))

	api.For("ada").Claim("spring").Refused(409, "sold_out")
	equal(t, "stock", api.View("spring").Stock.Total, 0)
	equal(t, "the log", actions(api, ""), []string{"batch.dry_run", "coupon.create"})

	stored := rig.As[coupon.Report](upload(api, "spring", "?online=true", file).Want(201))
	equal(t, "added by the retry", stored.Added, size)
	dry.ID, dry.DryRun = stored.ID, false
	equal(t, "the dry run's report", dry, stored)
}

func TestDuplicatesAreSkippedAndExplained(t *testing.T) {
	_, api := serve(t)
	api.Sale("other", "", 1)
	api.Sale("spring", "", 1)

	report := rig.As[coupon.Report](upload(api, "spring", "", "code\nA-1\nA-1\na-1\nSPRING-0\nother-0\nA-2\n").Want(201))
	equal(t, "added and skipped", [2]int64{report.Added, report.Duplicates}, [2]int64{2, 4})
	equal(t, "the sample", report.Sample, []string{"A-1", "A-2"})
	equal(t, "skips", report.Skipped, []coupon.Skip{
		{Line: 3, Code: "A-1", Why: "repeats line 2"},
		{Line: 4, Code: "a-1", Why: "repeats line 2, in another letter case"},
		{Line: 5, Code: "SPRING-0", Why: "already in batch 2"},
		{Line: 6, Code: "other-0", Why: "already in batch 1 of coupon other, in another letter case"},
	})
	mentions(t, strings.Join(report.Warnings, " "), "letter case alone: 2", "another coupon: 1", "offline")
}

func TestTheSameFileIsAddedOnceHoweverItIsRepeated(t *testing.T) {
	_, api := serve(t)
	api.Sale("spring", "", 0)
	file := numbered("S", 150)

	statuses := make(map[int]int)
	for _, answer := range rig.Crowd(3, 3, func(int) rig.Answer { return upload(api, "spring", "?online=true", file) }) {
		statuses[answer.Status]++
	}
	equal(t, "three at once", statuses, map[int]int{201: 1, 200: 2})
	again := rig.As[coupon.Report](upload(api, "spring", "", file).Want(200))
	equal(t, "added, skipped and listed", [3]int{int(again.Added), int(again.Duplicates), len(again.Skipped)}, [3]int{0, 150, 100})
	equal(t, "available", api.View("spring").Stock.Available, 150)
}

func TestCaseMattersOnlyInACaseSensitiveCoupon(t *testing.T) {
	_, api := serve(t)
	api.Sale("plain", "", 1)
	api.Sale("partner", `"case_sensitive": true`, 0)
	lookUp := func(code string) rig.Answer {
		return api.Admin().Post("/v1/admin/codes/lookup", fmt.Sprintf(`{"code": %q}`, code))
	}

	report := rig.As[coupon.Report](upload(api, "partner", "?online=true", "code\naB-1\nAb-1\naB-1\nplain-0\n").Want(201))
	equal(t, "what was added", report.Sample, []string{"aB-1", "Ab-1"})
	equal(t, "the code given out", win(api, "partner", "ada").Code, "aB-1")
	equal(t, "the other spelling's claims", len(rig.As[admin.History](lookUp("Ab-1").Want(200)).Claims), 0)
	lookUp("AB-1").Refused(404, "not_found")
	equal(t, "a plain code, typed loosely", rig.As[admin.History](lookUp(" plain-0 ").Want(200)).Code.Code, "PLAIN-0")

	upload(api, "plain", "", "code\nAB-1\n").Want(200) // it would answer to the partner's spellings
	api.Admin().Patch(coupons+"partner", `{"case_sensitive": false}`).Refused(409, "wrong_state")
}

func TestTheGeneratorYieldsExactlyTheCount(t *testing.T) {
	_, api := serve(t)
	api.Sale("spring", "", 0)
	batch := addBatch(api, "spring", `{"generate": {"count": 6000, "pattern": "SALE-####-####"}}`)

	shape, distinct := regexp.MustCompile(`^SALE-[2-9A-HJKMNP-Z]{4}-[2-9A-HJKMNP-Z]{4}$`), make(map[any]bool)
	codes := column(records(t, api.Admin().Get(batch+"/codes?format=jsonl").Want(200).Body), "code")
	for _, code := range codes {
		distinct[code] = true
		if !shape.MatchString(fmt.Sprint(code)) {
			t.Fatalf("%v does not fit the pattern", code)
		}
	}
	equal(t, "codes, and distinct ones", [2]int{len(codes), len(distinct)}, [2]int{6000, 6000})

	mentions(t, string(upload(api, "spring", "", `{"generate": {"count": 10, "pattern": "S-##"}}`).Refused(422, "invalid").Body), "guess")
	upload(api, "spring", "", `{"generate": {"count": 10000001}}`).Refused(413, "too_large")
	byEditor := staff(api, "editor").Post(coupons+"spring/batches", `{"generate": {"count": 5}}`).Want(201)
	equal(t, "an editor's sample", rig.As[coupon.Report](byEditor).Sample, []string{})
}

package records_test

import (
	"io/fs"
	"strings"
	"testing"

	"doorbuster/e2e/rig"
	"doorbuster/internal/coupon"
	"doorbuster/migrations"
)

func hides(t *testing.T, a rig.Answer, secrets ...string) {
	t.Helper()
	for _, secret := range secrets {
		if strings.Contains(string(a.Body), secret) {
			t.Errorf("%q is in: %s", secret, a.Body)
		}
	}
}

func TestOnlyTheOwnerSeesPartOfAStoredCode(t *testing.T) {
	_, api := serve(t)
	api.Sale("spring", "", 0)
	batch := addBatch(api, "spring", "code\nQQQQ-1111-ZZZZ\n")
	editor := staff(api, "editor")
	hides(t, staff(api, "viewer").Get(coupons+"spring/batches").Want(200), "QQ", "ZZ")
	hides(t, editor.Patch(batch, `{"online": false}`).Want(200), "QQ", "ZZ")
	mentions(t, string(api.Admin().Get(coupons+"spring/batches").Body), "QQQQ-1111-ZZZZ")
}

func TestSharedCodesAreForEditors(t *testing.T) {
	_, api := serve(t)
	editor := staff(api, "editor")
	editor.Post("/v1/admin/coupons", `{"id": "bf", "name": "BF", "kind": "shared", "code": "FRIDAY-A"}`).Want(201)
	editor.Patch(coupons+"bf", `{"code": "FRIDAY-B"}`).Want(200)
	editor.Post(coupons+"bf/batches?online=true", `{"quantity": 5}`).Want(201)
	win(api, "bf", "ada")
	mentions(t, string(editor.Get(coupons+"bf").Body), "FRIDAY-B")
	mentions(t, string(editor.Get("/v1/admin/coupons").Body), "FRIDAY-B")
	for _, role := range []string{"viewer", "support"} {
		reader := staff(api, role)
		for _, path := range []string{"coupons", "coupons/bf", "coupons/bf/batches", "coupons/bf/claims", "coupons/bf/report", "users/ada/claims", "actions"} {
			hides(t, reader.Get("/v1/admin/"+path).Want(200), "FRIDAY")
		}
	}
}

func TestAnEditorsUploadNamesNoStoredCodeAndIsLogged(t *testing.T) {
	_, api := serve(t)
	api.Sale("other", "", 0)
	api.Sale("spring", "", 0)
	addBatch(api, "other", "code\nLIVE-1\nSE-CRET\n007731\n")
	addBatch(api, "spring", "code\nLIVE-2\n")
	editor := staff(api, "editor")
	const guesses = "code\nMISS-1\nLIVE-1\nLIVE-2\nMISS-1\nSEC-RET\n7731\n"

	answer := editor.Post(coupons+"spring/batches?dry_run=true&accept=look_alike,zeros_dropped", guesses).Want(200)
	hides(t, answer, "SE-CRET", "007731")
	report := rig.As[coupon.Report](answer)
	equal(t, "the sample, whose gaps would tell", report.Sample, []string{"MISS-1", "LIVE-1", "LIVE-2"})
	equal(t, "skips", report.Skipped, []coupon.Skip{{Line: 5, Code: "MISS-1", Why: "repeats line 2"}})
	equal(t, "duplicates", report.Duplicates, 3)
	equal(t, "the last action", actions(api, "")[0], "batch.dry_run")

	editor.Post(coupons+"spring/batches", "code\nLIVE-1\n").Want(200)
	equal(t, "the last action", actions(api, "")[0], "batch.upload")

	mentions(t, string(api.Admin().With("Idempotency-Key", "k").Post(coupons+"spring/batches?accept=look_alike,zeros_dropped", guesses).Want(201).Body), "SE-CRET", "of coupon other")
	hides(t, editor.With("Idempotency-Key", "k").Post(coupons+"spring/batches?accept=look_alike,zeros_dropped", guesses), "SE-CRET", "of coupon other")
}

func TestSharedCodesLeaveTheLogOfEarlierReleases(t *testing.T) {
	site, api := serve(t)
	long := `"` + strings.Repeat("FRIDAY", 10)[:59] // cut before its closing quote
	for _, detail := range []string{`code from "" to "FRIDAY; \"A\""; name from "a" to "b"`, `allocation from "x" to "y"; code from ` + long + ` to ` + long + `; name from "c" to "d"`} {
		_, err := site.DB.Pool.Exec(t.Context(), `INSERT INTO actions (actor, action, detail) VALUES ('e', 'coupon.edit', $1)`, detail)
		equal(t, "storing a line", err, nil)
	}
	names, err := fs.Glob(migrations.Files, "*_no_codes_in_the_log.up.sql")
	equal(t, "finding the migration", err, nil)
	migration, err := fs.ReadFile(migrations.Files, names[0])
	equal(t, "reading it", err, nil)
	_, err = site.DB.Pool.Exec(t.Context(), string(migration))
	equal(t, "running it", err, nil)

	log := api.Admin().Get("/v1/admin/actions").Want(200)
	hides(t, log, "FRIDAY")
	mentions(t, string(log.Body), `code changed; name from \"a\"`, `\"y\"; code changed; name from \"c\"`)
}

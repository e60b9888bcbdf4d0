package keys

import (
	"net/http"
	"strings"
	"testing"

	"doorbuster/e2e/rig"
	"doorbuster/internal/app"
)

func TestCopiesThatRaceMakeOneSecretWhichIsNotStoredInTheClear(t *testing.T) {
	t.Parallel()
	site := rig.New(t)
	api := site.Serve(func(s *app.Settings) { s.WebhookAllowPrivate = true })
	api.Admin().Post("/v1/admin/webhooks", `{"url": "`+api.URL+`", "paused": true}`).Want(http.StatusCreated)
	owner := api.Admin().With("Idempotency-Key", "1")
	for action, send := range map[string]func(int) rig.Answer{
		"key.issue":    func(int) rig.Answer { return owner.Post("/v1/admin/keys", `{"name": "Finance", "role": "viewer"}`) },
		"webhook.edit": func(int) rig.Answer { return owner.Patch("/v1/admin/webhooks/1", `{"new_secret": true}`) },
	} {
		secrets := make(map[string]bool)
		for _, answer := range rig.Crowd(8, 8, send) {
			shown := rig.As[struct{ Key, Secret string }](answer)
			secrets[shown.Key+shown.Secret] = true
		}
		var done int
		var stored string
		err := site.DB.Pool.QueryRow(t.Context(), `SELECT (SELECT count(*) FROM actions WHERE action = $1),
			string_agg(answer::text || encode(decode(answer->>'locked', 'base64'), 'escape'), '') FROM requests`, action).Scan(&done, &stored)
		if err != nil || len(secrets) != 1 || secrets[""] || done != 1 {
			t.Errorf("%s was done %d times, with the secrets %v: %v", action, done, secrets, err)
		}
		if strings.Contains(stored, "dbk_") || strings.Contains(stored, "whsec_") {
			t.Errorf("after %s the database has %q", action, stored)
		}
	}
	owner.Post("/v1/admin/keys", `{"name": "Sales", "role": "viewer"}`).Refused(http.StatusConflict, "ref_reused")
	api.Staff("owner").With("Idempotency-Key", "1").Post("/v1/admin/keys", `{"name": "Finance", "role": "viewer"}`).Refused(http.StatusConflict, "already_exists")
}

func TestALateRepeatUndoesNothing(t *testing.T) {
	t.Parallel()
	api := rig.New(t).Serve()
	api.Sale("tea", "", 1)
	const tea, pause = "/v1/admin/coupons/tea", `{"paused": true}`
	editor := api.Staff("editor").With("Idempotency-Key", "1")
	editor.Patch(tea, `{"paused": 7}`).Refused(http.StatusUnprocessableEntity, "invalid") // a refusal leaves the key free
	first := editor.Patch(tea, pause).Want(http.StatusOK)
	api.Admin().Patch(tea, `{"paused": false}`).Want(http.StatusOK)

	again := editor.Patch(tea, pause).Want(http.StatusOK)
	if string(again.Body) != string(first.Body) || again.Header.Get("ETag") != first.Header.Get("ETag") || api.View("tea").Paused {
		t.Errorf("the repeat got %v after %v, and the coupon is %+v", again, first, api.View("tea"))
	}
	editor.Patch(tea, `{"name": "Tea"}`).Refused(http.StatusConflict, "ref_reused")
	editor.With("Idempotency-Key", strings.Repeat("k", 256)).Patch(tea, pause).Refused(http.StatusUnprocessableEntity, "invalid")
}

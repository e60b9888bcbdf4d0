package keys

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"doorbuster/e2e/rig"
	"doorbuster/internal/testbed"
)

func TestNoCodeIsShownThatCannotBeLogged(t *testing.T) {
	s := newShop(t)
	s.Sale("brand-a-1", "", 2)
	c, issuer := s.claim("brand-a-1", "ann"), s.narrow("issuer").With("X-User-ID", "bob")
	s.exec(`ALTER TABLE actions ADD CHECK (false) NOT VALID`)
	for _, path := range []string{coupons + "/brand-a-1/claims", coupons + "/brand-a-1/batches", fmt.Sprint("/v1/admin/claims/", c.ID)} {
		s.Admin().Get(path).Refused(http.StatusServiceUnavailable, "unavailable")
	}
	issuer.Claim("brand-a-1").Refused(http.StatusServiceUnavailable, "unavailable")
}

func TestLogNamesTheClaimsWhoseCodesWereSeen(t *testing.T) {
	s := newShop(t)
	s.Sale("gift", "", 2)
	ann, bob := s.claim("gift", "ann"), s.claim("gift", "bob")
	s.Staff("viewer").Get(coupons + "/gift/claims").Want(http.StatusOK)
	s.Staff("owner").Get(coupons + "/gift/claims").Want(http.StatusOK)
	want := fmt.Sprintf("the code of each of the claims %d, %d, by list-claims", ann.ID, bob.ID)
	if log := s.actions("action=codes"); len(log) != 1 || log[0].Actor != "the owner" || log[0].Detail != want {
		t.Errorf("the log has %+v", log)
	}
}

func TestSharedCodeIsLoggedOnceAnHour(t *testing.T) {
	s := newShop(t)
	s.Sale("spring", `"kind": "shared", "code": "SPRING25"`, 0)
	editor := s.Staff("editor")
	for want := 1; want <= 2; want++ {
		editor.Get(coupons).Want(http.StatusOK)
		editor.Get(coupons + "/spring").Want(http.StatusOK)
		if log := s.actions("actor=the+editor&coupon_id=spring&action=codes.view"); len(log) != want {
			t.Errorf("the log has %+v", log)
		}
		s.exec(`UPDATE actions SET at = at - interval '1 hour'`)
	}
}

func TestReasonWithAStoredCodeIsRefused(t *testing.T) {
	s := newShop(t)
	s.Sale("brand-a-1", "", 0)
	s.Admin().Post(coupons+"/brand-a-1/batches?online=true", `{"codes": ["GIFT-7K2M-Q9", "6011000990139424", "$AVE+10="]}`).Want(http.StatusCreated)
	s.Sale("rival-1", "", 1)
	c, support := s.claim("brand-a-1", "ann"), s.narrow("support")
	cancel := fmt.Sprintf("/v1/admin/claims/%d/cancel", c.ID)
	for _, reason := range []string{
		"GIFT-7K2M-Q9", "she says (gift-7k2m-q9) is used up", "code:GIFT7K2MQ9.", "card 6011 0009 9013 9424 was stolen", "see https://shop.example/?code=GIFT-7K2M-Q9&a=1",
		"typed $AVE+10= twice",
	} {
		if answer := support.Post(cancel, fmt.Sprintf(`{"reason": %q}`, reason)).Refused(http.StatusUnprocessableEntity, "invalid"); !says(answer, "code_in_reason") {
			t.Errorf("%s: %v", reason, answer)
		}
	}
	// A refusal for another brand's code would tell a narrow key that it is stored.
	support.Post(cancel, `{"reason": "not GIFT-0000-00, but RIVAL-1-0"}`).Want(http.StatusOK)

	asked := 0
	for route := range probes {
		method, path, _ := strings.Cut(route, " ")
		body := strings.Replace(probes[route][0].body, "a complaint", "GIFT-7K2M-Q9", 1)
		if route == "POST /v1/admin/users/{user}/points" {
			body = `{"reason": "GIFT-7K2M-Q9", "amount": 1}`
		}
		if !strings.Contains(body, "GIFT") {
			continue
		}
		asked++
		if answer := s.Admin().Do(method, scene{}.fill(path), body); !says(answer, "code_in_reason") {
			t.Errorf("%s: %v", route, answer)
		}
	}
	if asked < 9 {
		t.Errorf("only %d routes take a reason", asked)
	}
}

func TestReasonWithACodeThatResemblesAnotherIsRefused(t *testing.T) {
	s := newShop(t)
	s.Sale("gift", "", 0)
	s.Admin().Post(coupons+"/gift/batches?accept=look_alike", `{"codes": ["KEEP-77-AB", "KEEP7-7AB"]}`).Want(http.StatusCreated)
	if answer := s.Admin().Post("/v1/admin/users/ann/points", `{"reason": "for her card (KEEP-77-AB).", "amount": 1}`); !says(answer, "code_in_reason") {
		t.Errorf("it was told %v", answer)
	}
}

func TestCheckOfAReasonSendsPostgresNoSealedCode(t *testing.T) {
	t.Parallel()
	site := rig.New(t)
	site.UseKeys(rig.CodeKey)
	link, through := site.PostgresLink()
	link.Record()
	s := shop{site.Serve(through), t, site}
	s.Sale("gift", "", 0)
	s.Admin().Post(coupons+"/gift/batches", `{"codes": ["GIFT-7K2M-Q9"]}`).Want(http.StatusCreated)
	for _, reason := range []string{"GIFT-7K2M-Q9", "card (gift 7k2m q9) was stolen"} {
		if answer := s.Admin().Post("/v1/admin/users/ann/points", `{"reason": "`+reason+`", "amount": 1}`); !says(answer, "code_in_reason") {
			t.Errorf("%s: %v", reason, answer)
		}
	}
	for _, form := range []string{"GIFT-7K2M-Q9", "gift 7k2m q9", "GIFT7K2MQ9"} {
		if excerpt := testbed.Leak(link.Requests(), form); excerpt != "" {
			t.Errorf("PostgreSQL was sent %q", excerpt)
		}
	}
}

func TestDraftShowsNoSharedCodeAndLogsNothing(t *testing.T) {
	s := newShop(t)
	s.Sale("brand-a-1", `"kind": "shared", "code": "SPRING25"`, 0)
	s.Sale("rival-1", "", 0)
	answer := s.narrow("editor").Post("/v1/admin/previews", `{"id": "rival-1", "copy_of": "brand-a-1"}`).Want(http.StatusOK)
	if log := s.actions("actor=narrow+editor"); says(answer, "SPRING25") || len(log) > 0 {
		t.Errorf("it was told %v, and the log has %+v", answer, log)
	}
}

func TestLogExportsWholeAndAsText(t *testing.T) {
	s := newShop(t)
	s.exec(`INSERT INTO actions (actor, action, coupon_id, detail) SELECT '=cmd()', 'coupon.edit', 'brand-a-1', '' FROM generate_series(1, 5001)`)
	s.exec(`INSERT INTO actions (actor, action, coupon_id, detail) VALUES ('x', 'coupon.edit', 'rival-1', '')`)
	viewer := s.narrow("viewer")
	csv := string(s.wantNoRival(viewer.Get("/v1/admin/actions?format=csv").Want(http.StatusOK)).Body)
	if rows := strings.Count(csv, "\n"); rows != 5002 || strings.Contains(csv, ",=cmd") {
		t.Errorf("%d rows, from %.200s", rows, csv)
	}
	viewer.Get("/v1/admin/actions?format=xlsx").Want(http.StatusOK)
	viewer.Get("/v1/admin/actions?format=pdf").Refused(http.StatusUnprocessableEntity, "invalid")
	if log := s.actions("action=actions.export"); len(log) != 2 {
		t.Errorf("the log has %+v", log)
	}
}

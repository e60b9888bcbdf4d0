package keys

import (
	"fmt"
	"net/http"
	"testing"

	"doorbuster/e2e/rig"
	"doorbuster/internal/admin/support"
	"doorbuster/internal/coupon"
	"doorbuster/internal/ledger"
)

const coupons = "/v1/admin/coupons"

func TestNarrowKeyCreatesAndCopiesOnlyItsOwn(t *testing.T) {
	s := newShop(t)
	editor := s.narrow("editor")
	s.Sale("rival-shared", `"kind": "shared", "code": "SPRING25"`, 0)
	editor.Post(coupons, `{"id": "brand-b-1", "name": "B"}`).Refused(http.StatusForbidden, "forbidden")
	editor.Post(coupons, `{"id": "brand-a-1", "copy_of": "rival-shared"}`).Refused(http.StatusUnprocessableEntity, "invalid")
	editor.Post(coupons, `{"id": "brand-a-1", "name": "A", "kind": "shared", "code": "AUTUMN25"}`).Want(http.StatusCreated)
	editor.Get("/v1/admin/jobs?coupon_id=rival-shared").Refused(http.StatusNotFound, "not_found")

	s.Admin().Delete(coupons + "/rival-shared").Want(http.StatusOK) // any other editor could now take its code
	s.wantNoRival(editor.Post(coupons, `{"id": "brand-a-2", "name": "A", "kind": "shared", "code": "spring25"}`)).Refused(http.StatusConflict, "already_exists")
	s.wantNoRival(editor.Patch(coupons+"/brand-a-1", `{"code": "SPRING25"}`)).Refused(http.StatusConflict, "already_exists")
}

func TestNarrowKeyCannotBindAnotherBrandThroughAGroup(t *testing.T) {
	s := newShop(t)
	editor := s.narrow("editor")
	s.Sale("rival-1", `"group": "shoes"`, 1)
	s.Sale("brand-a-placed", `"group": "shoes", "allocation": "waitlist"`, 1)
	editor.Post(coupons, `{"id": "brand-a-1", "name": "A", "group": "shoes"}`).Refused(http.StatusForbidden, "forbidden")
	editor.Post(coupons, `{"id": "brand-a-1", "name": "A", "group": "hats"}`).Want(http.StatusCreated)
	editor.Post(coupons, `{"id": "brand-a-2", "name": "A", "group": "hats"}`).Want(http.StatusCreated)
	editor.Patch(coupons+"/brand-a-1", `{"group": " shoes "}`).Refused(http.StatusForbidden, "forbidden")
	editor.Patch(coupons+"/brand-a-placed", `{"one_entry_per_group": true}`).Refused(http.StatusForbidden, "forbidden")
	editor.Patch(coupons+"/brand-a-placed", `{"paused": true}`).Want(http.StatusOK)

	s.claim("rival-1", "ann")
	s.wantNoRival(editor.Post(coupons+"/brand-a-placed/grants", `{"reason": "a complaint", "user_id": "ann"}`)).Refused(http.StatusConflict, "limit_reached")
}

func TestNarrowUploadSkipsAnotherBrandsCodesAndDoesNotSayWhich(t *testing.T) {
	s := newShop(t)
	s.Sale("rival-1", "", 0)
	s.Admin().Post(coupons+"/rival-1/batches", `{"codes": ["THEIRS-1", "THEIRS-2"]}`).Want(http.StatusCreated)
	for _, role := range []string{"editor", "owner"} {
		id := "brand-a-" + role
		s.Sale(id, "", 0)
		answer := s.wantNoRival(s.narrow(role).Post(coupons+"/"+id+"/batches?online=true", `{"codes": ["theirs-1", "OURS-`+role+`"]}`).Want(http.StatusCreated))
		if r := rig.As[coupon.Report](answer); r.Added != 1 || r.Duplicates != 1 || len(r.Skipped) != 0 || len(r.Sample) != 2 || says(answer, "another coupon") {
			t.Errorf("the %s was told %v", role, answer)
		}
		if c := s.claim(id, "ann"); c.Code != "OURS-"+role {
			t.Errorf("ann got %s", c.Code)
		}
		s.For("bob").Claim(id).Refused(http.StatusConflict, "sold_out")
	}
}

func TestNarrowUploadCannotAcceptAnotherBrandsCodeSpeltOtherwise(t *testing.T) {
	s := newShop(t)
	s.Sale("rival-1", "", 1)
	s.Sale("brand-a-1", "", 1)
	editor, upload := s.narrow("editor"), coupons+"/brand-a-1/batches?accept=look_alike"
	s.wantNoRival(editor.Post(upload, `{"codes": ["RIVAL10"]}`)).Refused(http.StatusForbidden, "forbidden")
	if log := s.actions("action=batch.refused"); len(log) != 1 {
		t.Errorf("the log has %+v", log)
	}
	editor.Post(upload, `{"codes": ["BRANDA10"]}`).Want(http.StatusCreated)
	s.Admin().Post(upload, `{"codes": ["RIVAL10"]}`).Want(http.StatusCreated)
}

func TestNarrowKeyFindsNoPointsListsOrStrangers(t *testing.T) {
	s := newShop(t)
	editor := s.narrow("editor")
	s.Sale("brand-a-1", "", 2)
	s.Sale("rival-1", "", 2)
	s.Admin().Do(http.MethodPut, "/v1/admin/audiences/customers", "user_id\nann\nbob\n").Want(http.StatusCreated)
	for _, user := range []string{"ann", "bob"} {
		s.Service().Post("/v1/users/"+user+"/points", `{"amount": 50, "ref": "gift"}`).Want(http.StatusOK)
		s.claim("rival-1", user)
	}
	s.claim("brand-a-1", "ann")
	find := func(user string) *support.Shopper {
		return rig.As[support.Found](editor.Post("/v1/admin/find", `{"text": "`+user+`"}`).Want(http.StatusOK)).User
	}
	if ann, bob := find("ann"), find("bob"); ann == nil || ann.Balance != nil || len(ann.Audiences) > 0 || bob != nil {
		t.Errorf("it found %+v and %+v", ann, bob)
	}
	editor.Patch(coupons+"/brand-a-1", `{"audience": {"any_of": ["customers"]}}`).Want(http.StatusOK)
	editor.Post(coupons+"/brand-a-1/grants?dry_run=true", `{"reason": "a gift", "audience": "customers"}`).Refused(http.StatusForbidden, "forbidden")
}

func TestNarrowKeyLearnsWhatIsWrongWithoutTheDetails(t *testing.T) {
	s := newShop(t)
	viewer := s.narrow("viewer")
	s.Sale("brand-a-1", "", 1)
	s.Sale("rival-1", "", 1)
	s.claim("brand-a-1", "ann")
	s.claim("rival-1", "ann")
	s.exec(`UPDATE coupons SET "group" = 'shoes', updated_at = now() - interval '1 hour'`)
	s.exec(`INSERT INTO feed_cursors VALUES ('stuck', 0); INSERT INTO feed_failures VALUES ('stuck', 1, 'a row of rival-1', now())`)
	for path, finding := range map[string]string{coupons + "/brand-a-1/audit": "over_limit", "/v1/admin/health": "feed_behind"} {
		if wide := s.Admin().Get(path).Want(http.StatusOK); !says(wide, "rival-1") {
			t.Errorf("the owner was told %v", wide)
		}
		if narrow := s.wantNoRival(viewer.Get(path).Want(http.StatusOK)); !says(narrow, finding) {
			t.Errorf("the narrow key was told %v", narrow)
		}
	}
}

func TestNarrowTillKnowsNoOtherBrandsCodes(t *testing.T) {
	s := newShop(t)
	till := s.narrow("till")
	s.Sale("brand-a-1", "", 1)
	s.Sale("rival-1", "", 1)
	s.Sale("rival-shared", `"kind": "shared", "code": "SPRING25"`, 0)
	own, theirs := s.claim("brand-a-1", "ann"), s.claim("rival-1", "ann")
	for _, step := range []string{"check", "reserve", "redeem", "rollback"} {
		send := func(code string) rig.Answer {
			return till.Post("/v1/codes/"+step, fmt.Sprintf(`{"code": %q, "order_ref": "A"}`, code))
		}
		unknown := send("NEVER-STORED").Refused(http.StatusNotFound, "not_found")
		for _, code := range []string{theirs.Code, "SPRING25"} {
			if answer := send(code); string(answer.Body) != string(unknown.Body) {
				t.Errorf("%s of %s: %v", step, code, answer)
			}
		}
		send(own.Code).Want(http.StatusOK)
	}
}

func TestIssuerReadsOnlyWhatItHasClaimed(t *testing.T) {
	s := newShop(t)
	issuer := s.narrow("issuer")
	s.Sale("brand-a-1", `"claim_via": "service"`, 3)
	s.Sale("rival-1", "", 1)
	forAnn, path := issuer.With("X-User-ID", "ann"), func(c ledger.Claim) string { return fmt.Sprint("/v1/me/claims/", c.ID) }
	issuer.Claim("brand-a-1").Refused(http.StatusUnprocessableEntity, "invalid")
	forAnn.Claim("rival-1").Refused(http.StatusNotFound, "not_found")

	c := rig.As[ledger.Claim](forAnn.Claim("brand-a-1").Want(http.StatusCreated))
	if again := rig.As[ledger.Claim](forAnn.Get(path(c)).Want(http.StatusOK)); c.Code == "" || again.Code != c.Code {
		t.Errorf("it claimed %+v, and read %+v", c, again)
	}
	forAnn.Get(path(s.claim("rival-1", "ann"))).Refused(http.StatusNotFound, "not_found")
	issuer.With("X-User-ID", "bob").Get(path(s.claim("brand-a-1", "bob"))).Refused(http.StatusNotFound, "not_found")
	if log := s.actions("action=claim.issue"); len(log) != 1 || log[0].Actor != "narrow issuer" || log[0].User != "ann" {
		t.Errorf("the log has %+v", log)
	}
}

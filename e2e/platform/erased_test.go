package platform

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"doorbuster/e2e/rig"
	"doorbuster/internal/testbed"
)

func erase(api *rig.API, user string) rig.Answer {
	return api.Admin().Delete("/v1/admin/users/" + user)
}

func putList(api *rig.API, list, users string) rig.Answer {
	return api.Admin().Do(http.MethodPut, "/v1/admin/audiences/"+list, users)
}

// wantKeptOut waits out a Redis that is being rebuilt, and fails at once on a success.
func wantKeptOut(t *testing.T, api *rig.API, user, coupon, reason string) {
	t.Helper()
	testbed.Eventually(t, coupon+" refuses "+user, func() bool {
		answer := api.For(user).Claim(coupon)
		if answer.Status/100 == 2 {
			t.Fatalf("%s let %s in: %v", coupon, user, answer)
		}
		return answer.Reason() == reason
	})
}

func TestAudiencesIgnoreTheCaseOfAddressesOnly(t *testing.T) {
	t.Parallel()
	api := rig.New(t).Serve()
	report := putList(api, "staff", `["Ann@Shop.example", "ANN@shop.example", "Ünal@shop.example", "Bob"]`).Want(http.StatusCreated)
	if size := rig.As[struct{ Size int }](report).Size; size != 3 {
		t.Errorf("the list has %d users", size)
	}
	api.Sale("public", `"audience": {"none_of": ["staff"]}`, 9)
	api.Sale("inside", `"audience": {"any_of": ["staff"]}`, 9)
	for _, user := range []string{"ann@shop.example", "aNN@SHOP.example", "ünal@shop.example", "Bob"} {
		api.For(user).Claim("public").Refused(http.StatusForbidden, "not_eligible")
		api.For(user).Claim("inside").Want(http.StatusCreated)
	}
	api.For("bob").Claim("public").Want(http.StatusCreated)
}

func TestAnErasedUsersCodeStaysTheirs(t *testing.T) {
	t.Parallel()
	api := rig.New(t).Serve()
	api.Sale("spring", "", 1)
	api.For("ann").Claim("spring").Want(http.StatusCreated)
	erase(api, "ann").Want(http.StatusOK)
	for _, verb := range []string{"redeem", "rollback"} {
		const body = `{"code": "SPRING-0", "order_ref": "A", "user_id": %q}`
		api.Service().Post("/v1/codes/"+verb, fmt.Sprintf(body, "eve")).Refused(http.StatusNotFound, "not_found")
		api.Service().Post("/v1/codes/"+verb, fmt.Sprintf(body, "ann")).Want(http.StatusOK)
	}
}

func TestAnErasedUsersOrderStaysTheirs(t *testing.T) {
	t.Parallel()
	api := rig.New(t).Serve()
	api.Sale("spring", `"hold_seconds": 600`, 1)
	order := "/v1/claims/" + rig.As[struct{ ID string }](api.For("ann").Claim("spring").Want(http.StatusCreated)).ID
	erase(api, "ann").Want(http.StatusOK)
	for _, verb := range []string{"/pay", "/cancel"} {
		api.Service().Post(order+verb, `{"user_id": "eve"}`).Refused(http.StatusNotFound, "not_found")
		api.Service().Post(order+verb, `{"user_id": "ann"}`).Want(http.StatusOK)
	}
}

func TestTheCheckOfASharedCodeKnowsAnErasureAtOnce(t *testing.T) {
	t.Parallel()
	api := rig.New(t).Serve()
	api.Sale("friday", `"kind": "shared", "code": "FRIDAY"`, 2)
	api.Service().Post("/v1/codes/redeem", `{"code": "FRIDAY", "user_id": "ann", "order_ref": "A"}`).Want(http.StatusOK)
	erase(api, "ann").Want(http.StatusOK)
	if check := api.Service().Post("/v1/codes/check", `{"code": "FRIDAY", "user_id": "ann"}`).Want(http.StatusOK); check.Reason() != "limit_reached" {
		t.Error(check)
	}
}

func TestAListThatErasuresHaveEmptiedIsReplacedAndNotMade(t *testing.T) {
	t.Parallel()
	api := rig.New(t).Serve()
	putList(api, "banned", `["ann"]`).Want(http.StatusCreated)
	erase(api, "ann").Want(http.StatusOK)
	putList(api, "banned", `["bob"]`).Want(http.StatusOK)
}

func TestTheLedgerKeepsAnErasedUserToTheirLimits(t *testing.T) {
	t.Parallel()
	site := rig.New(t)
	api := site.Serve()
	api.Sale("first", `"group": "g"`, 3)
	api.Sale("plain", "", 3)
	api.Sale("raffle", `"starts_at": "2999-01-01T00:00:00Z", "allocation": "raffle"`, 1)
	api.For("bob").Claim("plain").Want(http.StatusCreated)
	goBack := site.SaveRedis()
	ann := api.For("ann")
	ann.Claim("first").Want(http.StatusCreated)
	ann.Claim("plain").Want(http.StatusCreated)
	ann.Post("/v1/coupons/raffle/entries", "").Want(http.StatusCreated)
	erase(api, "ann").Want(http.StatusOK)
	api.Sale("later", `"group": "g"`, 3)
	api.Sale("other", "", 3)

	for range 2 {
		for _, coupon := range []string{"plain", "first", "later"} {
			wantKeptOut(t, api, "ann", coupon, "limit_reached")
		}
		ann.Post("/v1/coupons/raffle/entries", "").Refused(http.StatusConflict, "limit_reached")
		goBack()
	}
	testbed.Eventually(t, "another sale is open to her", func() bool { return ann.Claim("other").Status/100 == 2 })
	erase(api, "ann").Want(http.StatusOK)
	testbed.Eventually(t, "the gate refuses her before her id is stored", func() bool {
		return strings.Contains(ann.Claim("other").String(), "before your data was erased")
	})
	wantKeptOut(t, api, "ann", "plain", "limit_reached")
	api.Admin().Post("/v1/admin/coupons/other/grants", `{"user_id": "ann", "reason": "goodwill"}`).Want(http.StatusCreated)
	api.WantSound("other")
}

func TestNoneOfKeepsAnErasedMemberOut(t *testing.T) {
	t.Parallel()
	site := rig.New(t)
	api := site.Serve()
	putList(api, "banned", `["Eve@shop.example", "mal"]`).Want(http.StatusCreated)
	api.Sale("public", `"audience": {"none_of": ["banned"]}`, 9)
	api.Sale("inside", `"audience": {"any_of": ["banned"]}`, 9)
	lastLoad := func() string {
		return site.Redis.Client.HGet(t.Context(), "doorbuster:audience:{banned}:meta", "token").Val()
	}
	before := lastLoad()
	erase(api, "EVE@shop.example").Want(http.StatusOK)
	api.Sale("later", `"audience": {"none_of": ["banned"]}`, 9)
	for _, coupon := range []string{"public", "inside", "later"} {
		api.For("eve@shop.example").Claim(coupon).Refused(http.StatusForbidden, "not_eligible")
	}
	api.For("ann").Claim("later").Want(http.StatusCreated)
	if lastLoad() != before {
		t.Error("the list was loaded again for one member")
	}
	if left := placesOf(t, site, "eve@"); len(left) > 0 {
		t.Errorf("the id is still in %q", left)
	}
	if size := rig.As[struct{ Size int }](api.Admin().Post("/v1/admin/audiences/size", `{"any_of": ["banned"]}`)).Size; size != 1 {
		t.Errorf("the list has %d users", size)
	}
	putList(api, "banned", `["mal", "oscar"]`).Want(http.StatusOK)
	must(t, site.Redis.FlushAll(t.Context()).Err())
	wantKeptOut(t, api, "eve@shop.example", "public", "not_eligible")
}

func TestARefCountsOnceAcrossAnErasure(t *testing.T) {
	t.Parallel()
	site := rig.New(t)
	api := site.Serve()
	credit := func(amount int, ref string) rig.Answer {
		return api.Service().Post("/v1/users/lovelace/points", fmt.Sprintf(`{"amount": %d, "ref": %q}`, amount, ref))
	}
	for range 2 {
		credit(50, "welcome lovelace").Want(http.StatusOK)
		api.Admin().Post("/v1/admin/points/import?ref=opening", "user_id,balance\nlovelace,7\n").Want(http.StatusOK)
		if len(column(t, site, `SELECT action FROM actions WHERE action = 'user.erase'`)) == 0 {
			erase(api, "lovelace").Want(http.StatusOK)
		}
	}
	if left := placesOf(t, site, "lovelace"); len(left) > 0 {
		t.Errorf("the repeats have stored the id in %q", left)
	}
	credit(60, "welcome lovelace").Refused(http.StatusConflict, "ref_reused")
	if balance := rig.As[struct{ Balance int }](credit(1, "new").Want(http.StatusOK)).Balance; balance != 1 {
		t.Errorf("the balance is %d", balance)
	}
}

func TestErasingAnUnknownIDIsRefused(t *testing.T) {
	t.Parallel()
	api := rig.New(t).Serve()
	api.For("ann").Post("/v1/me/check-ins", "").Want(http.StatusCreated)
	for range 2 {
		erase(api, "Ann").Refused(http.StatusNotFound, "not_found")
		erase(api, "ann").Want(http.StatusOK)
	}
}

package gate

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	"doorbuster/e2e/rig"
	"doorbuster/internal/coupon"
	"doorbuster/internal/notify"
	"doorbuster/internal/sale/catalog"
	"doorbuster/internal/sale/claim"
	"doorbuster/internal/testbed"
)

const (
	publicStart = `"starts_at": "2999-01-01T00:00:00Z"`
	vipAdmin    = "/v1/admin/coupons/vip"
)

func earlyForGold(year int) string {
	return fmt.Sprintf(`"early_access": {"audience": {"any_of": ["gold"]}, "starts_at": "%d-01-01T00:00:00Z"}`, year)
}

func putList(api *rig.API, list string, users ...string) {
	if a := api.Admin().Do(http.MethodPut, "/v1/admin/audiences/"+list, "user_id\n"+strings.Join(users, "\n")); a.Status != http.StatusOK {
		a.Want(http.StatusCreated)
	}
}

// earlyCoupons returns the coupons that GET /v1/me names as opening early.
func earlyCoupons(c rig.Caller, query string) (ids []string) {
	me := rig.As[struct {
		Early []claim.EarlyStart `json:"early_access"`
	}](c.Get("/v1/me" + query).Want(http.StatusOK))
	for _, start := range me.Early {
		ids = append(ids, start.Coupon)
	}
	return ids
}

func TestEarlyAccessOpensTheSameStockForItsAudienceAlone(t *testing.T) {
	t.Parallel()
	site := rig.New(t)
	api, other := site.Serve(), site.Serve()
	putList(api, "gold", "ann", "bob", "cy", "boss")
	putList(api, "staff", "boss")
	api.Sale("vip", `"shards": 2, "audience": {"none_of": ["staff"]}, `+publicStart+", "+earlyForGold(2998), 3)
	other.For("ann").Claim("vip").Refused(http.StatusConflict, "not_started")

	api.Admin().Patch(vipAdmin, "{"+earlyForGold(2020)+"}").Want(http.StatusOK)
	other.For("ann").Claim("vip").Want(http.StatusCreated)
	other.For("eve").Claim("vip").Refused(http.StatusConflict, "not_started")
	other.For("boss").Claim("vip").Refused(http.StatusForbidden, "not_eligible")
	if s := rig.As[catalog.Status](api.Anybody().Get("/v1/coupons/vip")); s.State != coupon.Upcoming || s.StartsAt.Year() != 2999 || s.EarlyAccessAt.Year() != 2020 {
		t.Errorf("the public sees %+v", s)
	}

	api.Admin().Patch(vipAdmin, `{"paused": true}`).Want(http.StatusOK)
	other.For("bob").Claim("vip").Refused(http.StatusConflict, "paused")
	other.For("eve").Claim("vip").Refused(http.StatusConflict, "not_started")
	api.Admin().Patch(vipAdmin, `{"paused": false}`).Want(http.StatusOK)

	putList(api, "gold", "cy")
	other.For("bob").Claim("vip").Refused(http.StatusConflict, "not_started")
	other.For("ann").Claim("vip").Want(http.StatusOK)
	other.For("cy").Claim("vip").Want(http.StatusCreated)

	api.Reach(site.DB.Pool, "vip", "starts_at")
	other.For("eve").Claim("vip").Want(http.StatusCreated)
	other.For("bob").Claim("vip").Refused(http.StatusConflict, "sold_out")
	api.WantSound("vip")
}

func TestALostListLetsNobodyInEarlyAndTurnsNoMemberAway(t *testing.T) {
	t.Parallel()
	site := rig.New(t)
	api := site.Serve()
	var members []string
	for i := range 20 {
		members = append(members, user(2*i))
	}
	putList(api, "gold", members...)
	api.Sale("vip", publicStart+", "+earlyForGold(2020), 40)
	if err := site.Redis.Client.Del(t.Context(), site.KeysWith("gold")...).Err(); err != nil {
		t.Fatal(err)
	}
	got := rig.Outcomes(rig.Crowd(40, 8, func(i int) (a rig.Answer) {
		testbed.Eventually(t, "the list is back", func() bool {
			a = api.For(user(i)).Claim("vip")
			return a.Status != http.StatusServiceUnavailable
		})
		return a
	}))
	if want := map[string]int{"Created": 20, "not_started": 20}; !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestMembersReadTheirOwnStartAndLearnOfNoUnlistedCoupon(t *testing.T) {
	t.Parallel()
	api := rig.New(t).Serve()
	putList(api, "gold", "ann", "boss")
	putList(api, "staff", "boss")
	api.Sale("vip", `"listed": true, "audience": {"none_of": ["staff"]}, `+publicStart+", "+earlyForGold(2998), 1)
	api.Sale("secret", publicStart+", "+earlyForGold(2998), 1)
	for _, c := range []struct {
		user, query string
		want        []string
	}{
		{"ann", "", []string{"vip"}},
		{"ann", "?coupons=secret", []string{"vip", "secret"}},
		{"ann", "?coupons=no%00such", []string{"vip"}},
		{"boss", "", nil},
		{"eve", "?coupons=secret", nil},
	} {
		if got := earlyCoupons(api.Shopper(c.user), c.query); !slices.Equal(got, c.want) {
			t.Errorf("%s%s has early access to %v, want %v", c.user, c.query, got, c.want)
		}
	}
}

func TestEarlyAccessIsRefusedWhereItCannotWork(t *testing.T) {
	t.Parallel()
	api := rig.New(t).Serve()
	putList(api, "gold", "ann")
	api.Sale("vip", publicStart+", "+earlyForGold(2998), 1)
	for edit, cause := range map[string]string{
		`"allocation": "raffle"`:                             "allocation raffle",
		`"allocation": "line"`:                               "allocation line",
		`"rounds": {"at": ["10:00"], "units": 1}`:            "rounds",
		`"starts_at": null`:                                  "starts_at is required",
		earlyForGold(2999):                                   "must be earlier",
		`"early_access": {"audience": {"any_of": ["gold"]}}`: "early_access: starts_at is required",
		`"early_access": {"audience": {"any_of": ["gold"]}, "starts_at": "10:00"}`:               "with an offset",
		`"early_access": {"starts_at": "2998-01-01T00:00:00Z"}`:                                  "must name a list",
		`"early_access": {"audience": {"any_of": ["tin"]}, "starts_at": "2998-01-01T00:00:00Z"}`: "there is no list",
	} {
		if a := api.Admin().Patch(vipAdmin, "{"+edit+"}").Refused(http.StatusUnprocessableEntity, "invalid"); !strings.Contains(string(a.Body), cause) {
			t.Errorf("%s: %s", edit, a)
		}
	}
	api.Admin().Delete("/v1/admin/audiences/gold").Refused(http.StatusConflict, "wrong_state")
	api.Admin().Post("/v1/admin/coupons", `{"id": "again", "copy_of": "vip"}`).Want(http.StatusCreated)
	api.Admin().Patch(vipAdmin, `{"early_access": null}`).Want(http.StatusOK)
	api.Admin().Delete("/v1/admin/audiences/gold").Want(http.StatusNoContent)
}

func TestEarlyAccessWithASharedCodeAWaitingListAndAGrant(t *testing.T) {
	t.Parallel()
	site := rig.New(t)
	api := site.Serve()
	putList(api, "gold", "ann", "bob")
	api.Sale("shared", `"kind": "shared", "code": "VIP", `+publicStart+", "+earlyForGold(2020), 0)
	api.Admin().Post("/v1/admin/coupons/shared/batches?online=true", `{"quantity": 5}`).Want(http.StatusCreated)
	api.Service().Post("/v1/codes/redeem", `{"code": "VIP", "user_id": "eve", "order_ref": "1"}`).Refused(http.StatusConflict, "not_started")
	api.Service().Post("/v1/codes/redeem", `{"code": "VIP", "user_id": "ann", "order_ref": "2"}`).Want(http.StatusOK)

	api.Sale("vip", `"allocation": "waitlist", `+publicStart+", "+earlyForGold(2020), 2)
	api.Admin().Post(vipAdmin+"/grants", `{"user_id": "eve", "reason": "an apology"}`).Want(http.StatusCreated)
	api.For("ann").Claim("vip").Want(http.StatusCreated)
	api.For("bob").Claim("vip").Refused(http.StatusConflict, "sold_out")
	api.For("bob").Post("/v1/coupons/vip/entries", "").Refused(http.StatusConflict, "not_started")
	api.Reach(site.DB.Pool, "vip", "starts_at")
	api.For("bob").Post("/v1/coupons/vip/entries", "").Want(http.StatusCreated)
}

func TestAWishIsRemindedOnceAtItsUsersOwnStart(t *testing.T) {
	t.Parallel()
	site := rig.New(t)
	api := site.Serve()
	site.Work()
	putList(api, "gold", "ann")
	api.Sale("vip", publicStart+", "+earlyForGold(2998), 1)
	notices := func(user string) []notify.Notice {
		return rig.As[notify.InboxPage](api.For(user).Get("/v1/me/inbox").Want(http.StatusOK)).Items
	}
	for _, user := range []string{"ann", "eve"} {
		api.For(user).Do(http.MethodPut, "/v1/me/wishes/vip", "").Want(http.StatusCreated)
	}
	api.Admin().Patch(vipAdmin, "{"+earlyForGold(2020)+"}").Want(http.StatusOK)
	testbed.Eventually(t, "the member is told", func() bool { return len(notices("ann")) > 0 })
	if told := notices("eve"); len(told) > 0 {
		t.Errorf("eve was told early: %+v", told)
	}
	api.Reach(site.DB.Pool, "vip", "starts_at")
	testbed.Eventually(t, "everybody is told", func() bool { return len(notices("eve")) > 0 })
	if told := notices("ann"); len(told) != 1 || !strings.Contains(told[0].Text, "early") {
		t.Errorf("ann was told %+v", told)
	}
}

package discovery_test

import (
	"net/http"
	"strings"
	"testing"

	"doorbuster/e2e/rig"
	"doorbuster/internal/app"
	"doorbuster/internal/discover"
	"doorbuster/internal/kit/page"
	"doorbuster/internal/ledger/points"
	"doorbuster/internal/notify"
	"doorbuster/internal/sale/catalog"
	"doorbuster/internal/testbed"
)

func wish(who rig.Caller, id string) rig.Answer {
	return who.Do(http.MethodPut, "/v1/me/wishes/"+id, "")
}

func TestAWishOutlivesAWipeAndBringsANotice(t *testing.T) {
	t.Parallel()
	site := rig.New(t)
	api := site.Serve()
	site.Work()
	api.Sale("soon", upcoming, 1)
	api.Sale("hidden", `"starts_at": "2100-01-01T00:00:00Z"`, 1)
	api.Sale("open", listed, 1)
	ann, bob := api.Shopper("ann"), api.For("bob")

	wish(ann, "soon").Want(201)
	wish(ann, "soon").Want(200)
	wish(ann, "hidden").Want(201)
	wish(bob, "soon").Want(201)
	bob.Delete("/v1/me/wishes/soon").Want(204)
	bob.Delete("/v1/me/wishes/soon").Want(204)
	wish(ann, "open").Refused(409, "wrong_state")
	wish(ann, "nothing").Refused(404, "not_found")
	wish(api.Anybody(), "soon").Refused(401, "unauthenticated")

	wipe(t, site)
	testbed.Eventually(t, "the wishes are listed and counted", func() bool {
		mine := rig.As[page.Page[discover.Wish]](ann.Get("/v1/me/wishes").Want(200)).Items
		all := rig.As[page.Page[catalog.Status]](api.Anybody().Get("/v1/coupons").Want(200)).Items
		one := rig.As[catalog.Status](api.Anybody().Get("/v1/coupons/soon").Want(200))
		return len(mine) == 2 && mine[0].Name == "hidden" && mine[1].Wishes == 1 && all[1].Wishes == 1 && one.Wishes == 1
	})

	inbox := func(who rig.Caller) []notify.Notice {
		return rig.As[page.Page[notify.Notice]](who.Get("/v1/me/inbox").Want(200)).Items
	}
	api.Admin().Patch("/v1/admin/coupons/soon", `{"starts_at": null}`).Want(200)
	testbed.Eventually(t, "a notice comes", func() bool { return len(inbox(ann)) > 0 })
	if notices := inbox(ann); len(notices) != 1 || notices[0].Kind != "coupon.opened" || notices[0].Coupon != "soon" || len(inbox(bob)) != 0 {
		t.Errorf("%+v and %+v", notices, inbox(bob))
	}
	wish(ann, "soon").Want(200)
}

func TestACheckInEarnsPointsThatBuyACoupon(t *testing.T) {
	t.Parallel()
	site := rig.New(t)
	api := site.Serve(midday, func(s *app.Settings) { s.CheckInPoints = 10 })
	site.Work()
	api.Sale("c", `"points_cost": 10`, 1)
	ann := api.Shopper("ann")

	if card := rig.As[discover.Card](ann.Get("/v1/me/check-ins").Want(200)); card.CheckedIn || card.Points != 10 {
		t.Errorf("before: %+v", card)
	}
	ann.Post("/v1/me/check-ins", "").Want(201)
	if card := rig.As[discover.Card](ann.Post("/v1/me/check-ins", "").Want(200)); !card.CheckedIn || card.Streak != 1 || len(card.Days) != 1 {
		t.Errorf("after: %+v", card)
	}
	if s := rig.As[points.Statement](ann.Get("/v1/me/points").Want(200)); s.Balance != 10 || len(s.Items) != 1 || s.Items[0].Kind != "check_in" {
		t.Errorf("%+v", s)
	}
	ann.Claim("c").Want(201)
	ann.Get("/v1/me/check-ins?month=0000-01").Want(200)
	ann.Get("/v1/me/check-ins?month=2027-13").Refused(422, "invalid")
}

func TestWrongSettingsAreRefusedByName(t *testing.T) {
	t.Parallel()
	site := rig.New(t)
	for name, wrong := range map[string]func(*app.Settings){
		"DOORBUSTER_TIME_ZONE":       func(s *app.Settings) { s.TimeZone = "Europe/Atlantis" },
		"DOORBUSTER_CHECK_IN_POINTS": func(s *app.Settings) { s.CheckInPoints = -1 },
	} {
		settings, err := app.ReadSettings()
		if err != nil {
			t.Fatal(err)
		}
		settings.DatabaseURL, settings.RedisURL, settings.HTTPAddr = site.DB.URL, site.Redis.URL, testbed.FreeAddr(t)
		settings.AdminKey = []string{rig.AdminKey}
		wrong(&settings)
		if err := app.RunAPI(t.Context(), settings, testbed.Logger(t)); err == nil || !strings.Contains(err.Error(), name) {
			t.Errorf("want a complaint about %s, got %v", name, err)
		}
	}
}

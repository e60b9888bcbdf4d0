package campaigns

import (
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"doorbuster/e2e/rig"
	"doorbuster/internal/testbed"
	"doorbuster/migrations"
)

func TestTheLastDayOfTheCalendarIsNoEnd(t *testing.T) {
	s := newShop(t)
	for id, zone := range map[string]string{"utc": "UTC", "east": "Asia/Tokyo", "west": "America/Denver"} {
		s.Sale(id, "", 0)
		s.Admin().Post(coupons+id+"/batches?online=true&expires_column=expires&time_zone="+zone, "code,expires\nCARD-"+id+",9999-12-31\n").Want(http.StatusCreated)
		if c := s.win("ann", id); c.Code == "" || !c.ValidUntil.IsZero() {
			t.Errorf("in %s the claim is %+v", zone, c)
		}
	}
	wantText(t, s.For("ann").Get("/v1/me/claims").Want(http.StatusOK), "CARD-utc")
}

func TestTimesThatCannotBeWrittenAreRefused(t *testing.T) {
	s := newShop(t)
	s.Sale("tea", "", 1)
	for _, field := range []string{"starts_at", "ends_at", "valid_until", "entries_open_at", "entries_close_at"} {
		for _, at := range []string{"2030-01-01T00:00:00+24:00", "2030-01-01T00:00:00-23:60", "9999-12-31T23:00:00-05:00"} {
			value := `"allocation": "raffle", "starts_at": "2029-01-01T00:00:00Z", "` + field + `": "` + at + `"}`
			s.Admin().Patch(coupons+"tea", "{"+value).Refused(http.StatusUnprocessableEntity, "invalid")
			s.Admin().Post("/v1/admin/coupons", `{"id": "new", "name": "n", `+value).Refused(http.StatusUnprocessableEntity, "invalid")
		}
	}
}

func TestARoundAfterTheEndOfTheCalendarIsNotAnnounced(t *testing.T) {
	s := newShop(t)
	s.Sale("far", `"listed": true, "starts_at": "9999-12-31T23:00:00Z", "rounds": {"at": ["10:00"], "units": 1}`, 2)
	s.status("far")
	wantText(t, s.Anybody().Get("/v1/coupons").Want(http.StatusOK), `"far"`)
	s.View("far")
}

func TestOneBadValueStopsNoOtherCoupon(t *testing.T) {
	s := newShop(t)
	var heard sync.Map
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		for _, user := range []string{"ann", "bob"} {
			if strings.Contains(string(body), `"`+user+`"`) {
				heard.Store(user, true)
			}
		}
	}))
	defer receiver.Close()
	hear := func(user string) {
		testbed.Eventually(t, "the shop hears of "+user, func() bool { _, ok := heard.Load(user); return ok })
	}
	s.Admin().Post("/v1/admin/webhooks", `{"url": "`+receiver.URL+`", "events": ["claim.confirmed"]}`).Want(http.StatusCreated)
	s.Sale("bad", "", 1)
	s.Sale("good", "", 1)
	s.exec(`UPDATE codes SET valid_until = '10000-01-01Z' WHERE coupon_id = 'bad'`)
	s.For("ann").Claim("bad").Refused(http.StatusServiceUnavailable, "unavailable")
	s.For("ann").Get("/v1/me/claims").Refused(http.StatusServiceUnavailable, "unavailable")
	s.win("bob", "good")

	stop := s.site.Work(rig.AllowLocalWebhooks)
	hear("bob")
	wantText(t, s.Admin().Get("/v1/admin/health"), "feed_behind")
	wantText(t, s.Admin().Get("/v1/admin/doctor"), `"name":"feed","status":"failure"`, "year outside")

	s.exec(`UPDATE codes SET valid_until = NULL; UPDATE feed_failures SET retry_at = now()`)
	hear("ann")
	testbed.Eventually(t, "health is restored", func() bool { return !strings.Contains(string(s.Admin().Get("/v1/admin/health").Body), "feed_behind") })

	stop()
	s.exec(`INSERT INTO feed (topic, payload) VALUES ('unread', ''); UPDATE feed SET created_at = now() - interval '2 minutes'`)
	wantText(t, s.Admin().Get("/v1/admin/health"), "feed_behind")
	wantText(t, s.Admin().Get("/v1/admin/doctor"), `"name":"feed","status":"failure"`)
}

func TestTheUpgradeRepairsCodesThatEndInTheYear10000(t *testing.T) {
	s := newShop(t)
	s.Sale("cards", "", 2)
	s.exec(`UPDATE coupons SET detailed = true; DROP TABLE feed_failures;
		UPDATE codes SET valid_until = CASE unit WHEN (SELECT min(unit) FROM codes) THEN timestamptz '10000-01-01Z' ELSE '2999-01-01Z' END`)
	names, err := fs.Glob(migrations.Files, "*_feed_failures.up.sql")
	if err != nil {
		t.Fatal(err)
	}
	repair, err := migrations.Files.ReadFile(names[0])
	if err != nil {
		t.Fatal(err)
	}
	s.exec(string(repair))
	if ann, bob := s.win("ann", "cards"), s.win("bob", "cards"); !ann.ValidUntil.IsZero() || bob.ValidUntil.Year() != 2999 {
		t.Errorf("the claims are %+v and %+v", ann, bob)
	}
}

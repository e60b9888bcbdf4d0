package campaigns

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"doorbuster/e2e/rig"
	"doorbuster/internal/admin"
	"doorbuster/internal/coupon"
	"doorbuster/internal/kit/page"
)

const creations = "/v1/admin/coupons"

// weekendRounds is a sale from a Monday to a Friday, with rounds on Saturday and Sunday.
const weekendRounds = `"starts_at": "2099-03-02T00:00:00Z", "ends_at": "2099-03-06T18:00:00Z", "rounds": {"at": ["10:00"], "days": ["sat", "sun"], "units": 5}`

func failedChecks(v admin.View) (codes []string) {
	for _, check := range v.Checks {
		if !check.Passed {
			codes = append(codes, check.Code)
		}
	}
	return codes
}

func (s shop) wantFailedChecks(id string, want ...string) {
	s.t.Helper()
	if v := s.View(id); !slices.Equal(failedChecks(v), want) || v.Ready != (len(want) == 0) {
		s.t.Errorf("%s has %+v, and should fail %q", id, v.Readiness, want)
	}
}

func kindsOf(events []coupon.Event) string {
	kinds := make([]string, len(events))
	for i, e := range events {
		kinds[i] = string(e.Kind)
	}
	return strings.Join(kinds, " ")
}

func TestADraftAndItsCouponHaveTheSameEvents(t *testing.T) {
	s := newShop(t)
	s.Admin().Do(http.MethodPut, "/v1/admin/audiences/gold", "user_id\nann\n").Want(http.StatusCreated)
	const start = `"starts_at": "2099-03-02T00:00:00Z", `
	for id, c := range map[string]struct{ fields, events string }{
		"plain":   {`"listed": true`, ""},
		"dated":   {start + `"ends_at": "2099-04-01T00:00:00Z", "valid_until": "2099-05-01T00:00:00Z"`, "opens ends codes_expire"},
		"early":   {start + `"early_access": {"audience": {"any_of": ["gold"]}, "starts_at": "2099-03-01T00:00:00Z"}`, "early_access opens"},
		"raffle":  {start + `"allocation": "raffle", "entries_open_at": "2099-01-01T00:00:00Z"`, "entries_open entries_close draw"},
		"line":    {start + `"allocation": "line"`, "draw"},
		"rounds":  {start + `"rounds": {"at": ["10:00"], "units": 1}`, "round"},
		"weekend": {weekendRounds, "ends"},
	} {
		draft := rig.As[admin.Preview](s.Admin().Post("/v1/admin/previews?units=3", fmt.Sprintf(`{"id": %q, "name": "x", %s}`, id, c.fields)).Want(http.StatusOK))
		s.Admin().Get(coupons+id).Refused(http.StatusNotFound, "not_found")
		s.Sale(id, c.fields, 3)
		v, status := s.View(id), s.status(id)
		if kindsOf(v.NextEvents) != c.events || !slices.Equal(v.NextEvents, draft.Coupon.NextEvents) || !slices.Equal(v.Checks, draft.Coupon.Checks) {
			t.Errorf("%s has %+v, its draft had %+v, and it should have %q", id, v, draft.Coupon, c.events)
		}
		if status.NextEvent != draft.Status.NextEvent || c.events != "" && status.NextEvent != v.NextEvents[0] {
			t.Errorf("the status of %s is %+v, and its draft's was %+v", id, status, draft.Status)
		}
	}
	s.wantFailedChecks("rounds")
	s.wantFailedChecks("weekend", "rounds")
	if status := s.status("weekend"); status.StartsAt != nil || status.NextRoundAt != nil {
		t.Errorf("a sale that never opens has a countdown: %+v", status)
	}
	s.Admin().Post("/v1/admin/previews", `{"name": "x", "rounds": {"at": ["10:00"], "days": ["someday"], "units": 1}}`).Refused(http.StatusUnprocessableEntity, "invalid")
}

func TestNoRoundIsAnnouncedWithoutStockForIt(t *testing.T) {
	s := newShop(t)
	started, round := hourAgo()
	s.Sale("daily", started+", "+rounds(1, round), 1)
	s.win("ann", "daily")
	s.Admin().Patch(coupons+"daily", `{"listed": true}`).Want(http.StatusOK) // which renews the cached status
	if status, v := s.status("daily"), s.View("daily"); status.NextRoundAt != nil || v.NextRoundAt != nil || len(v.NextEvents) > 0 {
		t.Errorf("without stock it is %+v and %+v", status, v)
	}
	s.Admin().Post(coupons+"daily/batches?online=true", "MORE-1\n").Want(http.StatusCreated)
	if status := s.status("daily"); status.State != coupon.SoldOut || status.NextRoundAt == nil || status.NextEvent.Kind != coupon.EventRound {
		t.Errorf("between rounds it is %+v", status)
	}
}

func TestTheFirstRoundsLimitIsToldBeforeItOpens(t *testing.T) {
	s := newShop(t)
	s.Sale("daily", `"starts_at": "2099-03-01T00:00:00Z", "per_user_limit": 7, "rounds": {"at": ["09:00"], "units": 5, "per_user_limit": 2}`, 9)
	if status := s.status("daily"); status.State != coupon.Upcoming || status.RoundLimit != 2 || status.MaxQuantity != 2 {
		t.Errorf("it is %+v", status)
	}
}

func TestAPreviewSaysWhatAnEditWillDo(t *testing.T) {
	s := newShop(t)
	started, round := hourAgo()
	s.Sale("daily", `"group": "week", `+started+", "+rounds(5, round), 50)
	s.win("ann", "daily")
	s.Sale("soon", `"starts_at": "2099-03-01T00:00:00Z"`, 7)
	s.Sale("draw", `"starts_at": "2099-03-01T00:00:00Z", "allocation": "raffle"`, 0)
	const longAgo = `"2020-01-01T00:00:00Z"`
	for _, c := range []struct{ id, edit, want, words string }{
		{"daily", `"name": "Other", "paused": true, "ends_at": "2099-01-01T00:00:00Z"`, "", ""},
		{"daily", `"rounds": null`, "releases_stock", "at once: 45 of the 49"},
		{"daily", fmt.Sprintf(`"starts_at": %q`, time.Now().Add(-49*time.Hour).Format(time.RFC3339)), "releases_stock", "10 of the 49"},
		{"daily", `"starts_at": "2099-03-01T00:00:00Z"`, "closes_now", ""},
		{"daily", weekendRounds, "never_opens", ""},
		{"daily", `"starts_at": null, "ends_at": ` + longAgo, "ends_now", "ends_at is in the past"},
		{"daily", `"starts_at": null, "valid_until": ` + longAgo, "ends_now codes_expire_now", "valid_until is in the past"},
		{"daily", `"valid_until": "2099-03-01T00:00:00Z"`, "codes_expire_sooner", ""},
		{"daily", `"group": "month"`, "leaves_group joins_group", ""},
		{"soon", `"starts_at": null`, "opens_now releases_stock", "7 of the 7"},
		{"draw", `"starts_at": ` + longAgo, "draws_now entries_close_now", ""},
	} {
		a := s.Admin().Post(coupons+c.id+"/preview", "{"+c.edit+"}").Want(http.StatusOK)
		var codes []string
		for _, effect := range rig.As[admin.Preview](a).Effects {
			codes = append(codes, effect.Code)
		}
		if strings.Join(codes, " ") != c.want {
			t.Errorf("%s would have the effects %q, want %q", c.edit, codes, c.want)
		}
		wantText(t, a, c.words)
	}
	if v := s.View("daily"); v.Revision != 1 || s.status("daily").Remaining > 5 {
		t.Errorf("the previews have changed the coupon: %+v", v)
	}
	s.Staff("viewer").Post(coupons+"daily/preview", "{}").Refused(http.StatusForbidden, "forbidden")
}

func TestGuestsNeedAnAddressInTheirAudience(t *testing.T) {
	t.Parallel()
	site := rig.New(t)
	site.Mail()
	s := shop{site.Serve(), t, site}
	s.Admin().Do(http.MethodPut, "/v1/admin/audiences/ids", "user_id\n4711\n").Want(http.StatusCreated)
	s.Admin().Do(http.MethodPut, "/v1/admin/audiences/news", "user_id\nann@example.com\n").Want(http.StatusCreated)
	s.Sale("only", `"guests": true, "audience": {"any_of": ["ids"]}`, 1)
	s.Sale("both", `"guests": true, "audience": {"all_of": ["ids", "news"]}`, 1)
	s.Sale("either", `"guests": true, "audience": {"any_of": ["ids", "news"]}`, 1)
	s.Sale("except", `"guests": true, "audience": {"none_of": ["ids"]}`, 1)
	s.wantFailedChecks("only", "guests")
	s.wantFailedChecks("both", "guests")
	s.wantFailedChecks("either")
	s.wantFailedChecks("except")
	s.Admin().Do(http.MethodPut, "/v1/admin/audiences/ids", "user_id\nbob@example.com\n").Want(http.StatusOK)
	s.wantFailedChecks("only")
}

func TestACopyTakesNeitherGroupNorPause(t *testing.T) {
	s := newShop(t)
	s.Sale("last-year", `"group": "colours"`, 1)
	s.win("ann", "last-year")
	s.Admin().Patch(coupons+"last-year", `{"paused": true}`).Want(http.StatusOK)
	s.Sale("this-year", `"copy_of": "last-year"`, 1)
	s.win("ann", "this-year")

	const drawn = `"starts_at": "2099-03-01T00:00:00Z", "allocation": "raffle"`
	s.Sale("size-42", drawn+`, "group": "runner", "one_entry_per_group": true`, 0)
	s.Sale("again", drawn+`, "copy_of": "size-42"`, 0)
}

func TestAGroupsNameIsNotTakenInAnotherCase(t *testing.T) {
	s := newShop(t)
	s.Sale("red", `"group": "größe"`, 1)
	s.Sale("blue", "", 1)
	wantText(t, s.Admin().Post(creations, `{"id": "x", "name": "x", "group": "GrÖße"}`).Refused(http.StatusUnprocessableEntity, "invalid"), `the group \"größe\"`)
	s.Admin().Patch(coupons+"blue", `{"group": "Größe"}`).Refused(http.StatusUnprocessableEntity, "invalid")
	s.Admin().Patch(coupons+"red", `{"group": "Größe"}`).Want(http.StatusOK) // its only coupon may respell it

	// An earlier release has stored both spellings.
	s.exec(`UPDATE coupons SET "group" = 'größe' WHERE id = 'blue'`)
	s.Admin().Patch(coupons+"blue", `{"name": "Blue"}`).Want(http.StatusOK)
	s.win("ann", "red")
	s.win("ann", "blue")
	s.Sale("green", `"group": "größe"`, 0)
	s.Admin().Delete(coupons + "blue").Want(http.StatusOK)
	groups := rig.As[page.Page[coupon.Group]](s.Admin().Get("/v1/admin/groups")).Items
	if len(groups) != 2 || !slices.Contains(groups, coupon.Group{Name: "größe", Current: 1, Archived: 1}) {
		t.Errorf("the groups are %+v", groups)
	}
	if members := rig.As[page.Page[admin.View]](s.Admin().Get(creations + "?group=gr%C3%B6%C3%9Fe")).Items; len(members) != 1 || members[0].ID != "green" {
		t.Errorf("the group has %+v", members)
	}
	s.Admin().Get(creations+"?group=%00").Refused(http.StatusUnprocessableEntity, "invalid")

	spellings := []string{"tea", "Tea", "tEa", "teA", "TEa", "TeA", "tEA", "TEA"}
	s.wantOutcomes(rig.Crowd(len(spellings), len(spellings), func(i int) rig.Answer {
		return s.Admin().Post(creations, fmt.Sprintf(`{"id": "tea-%d", "name": "x", "group": %q}`, i, spellings[i]))
	}), map[string]int{"Created": 1, "invalid": len(spellings) - 1})
}

func TestACreationIsRepeatedByItsKey(t *testing.T) {
	s := newShop(t)
	keyed := s.Admin().With("Idempotency-Key", "one")
	const body = `{"id": "friday", "name": "Friday", "kind": "shared", "code": "FRIDAY"}`
	s.wantOutcomes(rig.Crowd(6, 6, func(int) rig.Answer { return keyed.Post(creations, body) }), map[string]int{"Created": 1, "OK": 5})
	keyed.Post(creations, `{"id": "other", "name": "Friday"}`).Refused(http.StatusConflict, "ref_reused")
	s.Admin().Post(creations, body).Refused(http.StatusConflict, "already_exists")
}

package coupon

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"doorbuster/internal/kit/problem"
	"doorbuster/internal/stock"
)

func define(t *testing.T, fields string) Coupon {
	t.Helper()
	c := Coupon{Definition: Defaults()}
	c.Name = "Spring"
	if err := json.Unmarshal([]byte("{"+fields+"}"), &c); err != nil {
		t.Fatal(err)
	}
	return c
}

func TestBadDefinitionIsRefusedByItsField(t *testing.T) {
	for fields, complaint := range map[string]string{
		`"name": " "`:                         "name is required",
		`"name": "a\u0000"`:                   "name must",
		`"kind": "gift"`:                      "kind must",
		`"reveal": "later"`:                   "reveal must",
		`"claim_via": "post"`:                 "claim_via must",
		`"per_user_limit": 0`:                 "per_user_limit must be from 1 to 100",
		`"per_user_limit": 101`:               "per_user_limit must",
		`"shards": 65`:                        "shards must",
		`"points_cost": -1`:                   "points_cost must",
		`"hold_seconds": 604801`:              "hold_seconds must",
		`"per_ip_limit": 0`:                   "per_ip_limit must",
		`"max_rate": 0`:                       "max_rate must",
		`"low_stock": -1`:                     "low_stock must",
		`"starts_at": "1969-12-31T00:00:00Z"`: "starts_at must",
		`"starts_at": "2027-01-01T00:00:00Z", "ends_at": "2027-01-01T00:00:00Z"`:     "ends_at must be later",
		`"starts_at": "2027-01-01T00:00:00Z", "valid_until": "2026-01-01T00:00:00Z"`: "valid_until must be later",
		`"audience": {"any_of": [` + strings.Repeat(`"a", `, maxLists) + `"b"]}`:     "audience may name",
	} {
		c := define(t, fields)
		if err := c.normalize(); problem.ReasonOf(err) != problem.Invalid || !strings.Contains(err.Error(), complaint) {
			t.Errorf("%s gave %v", fields, err)
		}
	}
}

func TestDefinitionGivesItsTerms(t *testing.T) {
	for fields, change := range map[string]func(*stock.Terms){
		``:                                      func(*stock.Terms) {},
		`"audience": {"any_of": []}`:            func(*stock.Terms) {},
		`"reveal": "instant"`:                   func(*stock.Terms) {},
		`"kind": "shared", "code": "SPRING-10"`: func(want *stock.Terms) { want.Shared = true }, // Redis holds no code
		`"kind": "counted", "paused": true`:     func(want *stock.Terms) { want.Paused = true },
		`"points_cost": 5`:                      func(want *stock.Terms) { want.PointsCost = 5 },
		`"hold_seconds": 604800`:                func(want *stock.Terms) { want.HoldSeconds = 604800 },
		`"claim_via": "service", "max_rate": 9`: func(want *stock.Terms) { want.ClaimVia, want.MaxRate = stock.ViaService, new(9) },
		`"ends_at": "1970-01-01T00:00:02Z"`:     func(want *stock.Terms) { want.EndsAt = 2000 },
		`"archived_at": "2027-01-01T00:00:00Z"`: func(want *stock.Terms) { want.EndsAt = stock.Archived },
	} {
		c, want := define(t, fields), stock.Terms{Limit: 1, Allocation: FirstCome, Rules: stock.Rules{ClaimVia: stock.ViaAny}}
		change(&want)
		if err := c.normalize(); err != nil || !reflect.DeepEqual(c.Terms(), want) {
			t.Errorf("%s gave %+v: %v", fields, c.Terms(), err)
		}
	}
}

func TestStateFollowsTheScriptsOrder(t *testing.T) {
	const now, later = `"2027-01-01T00:00:00Z"`, `"2027-01-01T00:00:01Z"`
	for _, c := range []struct {
		fields    string
		available int64
		want      State
	}{
		{``, 1, Open},
		{``, 0, SoldOut},
		{`"paused": true`, 0, Paused},
		{`"paused": true, "starts_at": ` + later, 0, Upcoming},
		{`"starts_at": ` + now + `, "ends_at": ` + later, 1, Open},
		{`"paused": true, "ends_at": ` + now, 1, Ended},
		{`"starts_at": ` + later + `, "archived_at": ` + now, 1, Ended},
	} {
		coupon := define(t, c.fields)
		if got := coupon.StateAt(time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC), c.available); got != c.want {
			t.Errorf("%+v gave %s", c, got)
		}
	}
}

func TestIDsAreSafeInKeysAndURLs(t *testing.T) {
	good := []string{"a", "Spring_sale-2027", strings.Repeat("x", maxID)}
	for _, id := range append([]string{"", "a:b", "a b", "{a}", "a/b", "é", "@", strings.Repeat("x", maxID+1)}, good...) {
		if ValidID(id) != slices.Contains(good, id) {
			t.Errorf("%q is valid: %t", id, ValidID(id))
		}
	}
}

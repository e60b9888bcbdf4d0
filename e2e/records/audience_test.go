package records_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"doorbuster/e2e/rig"
	"doorbuster/internal/admin/report"
	"doorbuster/internal/kit/page"
	"doorbuster/internal/ledger"
	"doorbuster/internal/sale/audience"
	"doorbuster/internal/testbed"
)

const audiences = "/v1/admin/audiences/"

func putList(api *rig.API, list string, users ...string) rig.Answer {
	return api.Admin().Do(http.MethodPut, audiences+list, "user_id\n"+strings.Join(users, "\n"))
}

// verdict asks until the answer is anything but "ask again".
func verdict(t *testing.T, api *rig.API, id, user string) (answer rig.Answer) {
	t.Helper()
	testbed.Eventually(t, user+" gets a verdict", func() bool {
		answer = api.For(user).Claim(id)
		return answer.Status != http.StatusServiceUnavailable && answer.Status != http.StatusTooManyRequests
	})
	return answer
}

func TestClaimsAndSizesAgreeOnEveryCombination(t *testing.T) {
	_, api := serve(t)
	users := []string{"none", "x", "y", "z", "xy", "xz", "yz", "xyz"} // named for their lists
	putList(api, "x", "x", "xy", "xz", "xyz").Want(201)
	putList(api, "y", "y", "xy", "yz", "xyz").Want(201)
	putList(api, "z", "z", "xz", "yz", "xyz").Want(201)

	for i, c := range []struct {
		audience, winners string
		reach             audience.Reach
	}{
		{`{"any_of": ["x", "y"]}`, "x y xy xz yz xyz", audience.Reach{Size: new(int64(6))}},
		{`{"all_of": ["x", "y", "x"]}`, "xy xyz", audience.Reach{Size: new(int64(2))}},
		{`{"none_of": ["x", "y"]}`, "none z", audience.Reach{Excluded: 6}},
		{`{"any_of": ["x", "y"], "none_of": ["z"]}`, "x y xy", audience.Reach{Size: new(int64(3)), Excluded: 3}},
		{`{"any_of": ["x"], "all_of": ["y"], "none_of": ["z"]}`, "xy", audience.Reach{Size: new(int64(1)), Excluded: 1}},
	} {
		id := fmt.Sprint("sale", i)
		api.Sale(id, `"audience": `+c.audience, 10)
		var winners []string
		for u, answer := range rig.Crowd(len(users), len(users), func(u int) rig.Answer { return api.Shopper(users[u]).Claim(id) }) {
			if answer.Status == http.StatusCreated {
				winners = append(winners, users[u])
			} else {
				answer.Refused(403, "not_eligible")
			}
		}
		equal(t, c.audience, strings.Join(winners, " "), c.winners)
		equal(t, "stock taken", api.View(id).Stock.Claimed, int64(len(winners)))
		equal(t, c.audience, rig.As[audience.Reach](api.Admin().Post(audiences+"size", c.audience).Want(200)), c.reach)
	}

	first := rig.As[report.Overlap](api.Admin().Get(audiences + "shared/sale0/sale3?limit=2").Want(200))
	second := rig.As[report.Overlap](api.Admin().Get(audiences + "shared/sale0/sale3?cursor=" + *first.Next).Want(200))
	equal(t, "shared users", append(first.Items, second.Items...), []string{"x", "xy", "y"})
	equal(t, "their number", second.Total, 3)
}

func TestAListIsReplacedWholeOrNotAtAll(t *testing.T) {
	site, api := serve(t)
	other := site.Serve()
	putList(api, "gold", "ada", "bob", "cy").Want(201)
	api.Sale("spring", `"audience": {"any_of": ["gold"]}`, 10)
	won := win(other, "spring", "ada")

	putList(api, "gold", "eve", strings.Repeat("x", 129)).Refused(422, "invalid")
	equal(t, "a cut-off upload", sendCutOff(t, api, http.MethodPut, audiences+"gold", "user_id\neve\n"), 422)
	api.Admin().Do(http.MethodPut, audiences+"gold", `{"quantity": 3}`).Refused(422, "invalid")
	dry := rig.As[audience.Report](putList(api, "gold?dry_run=true", "eve", "Bob", "eve").Want(200))
	other.For("eve").Claim("spring").Refused(403, "not_eligible")
	win(other, "spring", "cy")

	stored := rig.As[audience.Report](putList(api, "gold", "eve", "Bob", "eve").Want(200))
	equal(t, "size, repeats and the size before", [3]int64{stored.Size, stored.Duplicates, stored.Replaced}, [3]int64{2, 1, 3})
	dry.DryRun = false
	equal(t, "the dry run's report", dry, stored)
	win(other, "spring", "eve")
	other.For("bob").Claim("spring").Refused(403, "not_eligible")
	equal(t, "a winner who has left the list", rig.As[ledger.Claim](other.For("ada").Claim("spring").Want(200)).ID, won.ID)
}

func TestAListStaysForAsLongAsACouponNamesIt(t *testing.T) {
	site, api := serve(t)
	const gold = `"audience": {"none_of": ["gold"]}`
	unknown := api.Admin().Post("/v1/admin/coupons", `{"id": "one", "name": "One", `+gold+`}`).Refused(422, "invalid")
	mentions(t, string(unknown.Body), `\"gold\"`)
	api.Sale("one", "", 0)
	api.Admin().Patch(coupons+"one", "{"+gold+"}").Refused(422, "invalid")
	api.Admin().Post(audiences+"size", `{"any_of": ["gold"]}`).Refused(422, "invalid")
	putList(api, "no%7Bgood", "ada").Refused(422, "invalid")
	staff(api, "viewer").Do(http.MethodPut, audiences+"gold", "user_id\nada").Refused(403, "forbidden")

	putList(api, "gold", "ada").Want(201)
	api.Admin().Patch(coupons+"one", "{"+gold+"}").Want(200)
	api.Sale("two", gold, 0)
	lists := rig.As[page.Page[audience.List]](api.Admin().Get("/v1/admin/audiences").Want(200))
	equal(t, "its coupons", lists.Items[0].Coupons, []string{"one", "two"})
	mentions(t, string(api.Admin().Delete(audiences+"gold").Refused(409, "wrong_state").Body), "one, two")

	api.Admin().Patch(coupons+"one", `{"audience": null}`).Want(200)
	api.Admin().Delete(coupons + "two").Want(200)
	api.Admin().Delete(audiences + "gold").Want(204)
	api.Admin().Get(audiences+"gold").Refused(404, "not_found")
	equal(t, "keys left", site.Redis.Keys(t.Context(), "doorbuster:audience:{*").Val(), []string{})
	equal(t, "the last action", actions(api, "")[0], "audience.delete")
}

func TestNobodyGetsInByMistakeWhenRedisLosesAList(t *testing.T) {
	for name, lose := range map[string]func(*testing.T, *rig.Site){
		"a wipe": func(t *testing.T, site *rig.Site) {
			equal(t, "FLUSHALL", site.Redis.FlushAll(t.Context()).Err(), nil)
		},
		"a restart from an old file": func(t *testing.T, site *rig.Site) {
			site.Redis.Kill()
			site.Redis.Start()
			equal(t, "whether the old list is back", site.Redis.Client.Exists(t.Context(), "doorbuster:audience:{barred}:0").Val(), 1)
		},
		"evicted sets": func(t *testing.T, site *rig.Site) {
			sets := site.Redis.Keys(t.Context(), "doorbuster:audience:{barred}:[0-9]*").Val()
			equal(t, "UNLINK", site.Redis.Client.Unlink(t.Context(), sets...).Err(), nil)
		},
	} {
		t.Run(name, func(t *testing.T) {
			site, api := serve(t)
			putList(api, "barred", "ada").Want(201)
			api.Sale("spring", `"audience": {"none_of": ["barred"]}`, 10)
			equal(t, "SAVE", site.Redis.Save(t.Context()).Err(), nil)
			putList(api, "barred", "eve").Want(200)

			lose(t, site)
			verdict(t, api, "spring", "eve").Refused(403, "not_eligible")
			verdict(t, api, "spring", "ada").Want(201)
		})
	}
}

func TestASaleGoesOnWhileItsListIsReplaced(t *testing.T) {
	_, api := serve(t)
	barred := strings.Fields(numbered("barred", 2000))
	putList(api, "barred", barred...).Want(201)
	api.Sale("seats", `"kind": "counted", "audience": {"none_of": ["barred"]}`, 1_000_000)

	replaced := make(chan rig.Answer, 1)
	go func() { replaced <- putList(api, "barred", append(barred, "eve")...) }()
	for i := 0; len(replaced) == 0; i++ {
		api.For(barred[i%len(barred)]).Claim("seats").Refused(403, "not_eligible")
		win(api, "seats", fmt.Sprint("welcome-", i))
	}
	(<-replaced).Want(200)
	api.For("eve").Claim("seats").Refused(403, "not_eligible")
}

func TestTheWorkerLoadsAListThatACrashLeftBehind(t *testing.T) {
	site, api := serve(t)
	putList(api, "gold", "ada").Want(201)
	putList(api, "next", "eve").Want(201)
	api.Sale("spring", `"audience": {"any_of": ["gold"]}`, 10)
	execute(t, site, `UPDATE audience_members SET audience_id = 'gold'; UPDATE audiences SET version = version + 100 WHERE id = 'gold'`)

	site.Work()
	testbed.Eventually(t, "the stored list is in force", func() bool { return api.For("eve").Claim("spring").Status == http.StatusCreated })
}

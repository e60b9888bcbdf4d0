package notices

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"doorbuster/e2e/rig"
	"doorbuster/internal/kit/page"
	"doorbuster/internal/ledger"
	"doorbuster/internal/testbed"
)

const future = `"starts_at": "2099-01-01T00:00:00Z"`

func TestOneRequestReadsAllOfAUsersThings(t *testing.T) {
	t.Parallel()
	site := rig.New(t)
	api := site.Serve()
	site.Work()
	api.Sale("tv", `"hold_seconds": 1`, 5)
	api.Sale("shoes", `"allocation": "line", `+future, 5)
	ann := api.Shopper("ann")
	claim(api, "ann", "tv")
	ann.Post("/v1/coupons/shoes/entries", "").Want(http.StatusCreated)
	ann.Do(http.MethodPut, "/v1/me/wishes/shoes", "").Want(http.StatusCreated)
	api.Service().Post("/v1/users/ann/points", `{"amount": 7, "ref": "welcome"}`).Want(http.StatusOK)
	testbed.Eventually(t, "the order has expired", func() bool { return strings.Contains(string(ann.Get("/v1/me/inbox").Body), "claim.expired") })

	wants := []map[string]string{{
		"claims": string(ann.Get("/v1/me/claims").Body), "entries": string(ann.Get("/v1/me/entries").Body), "inbox": string(ann.Get("/v1/me/inbox").Body),
		"points": `{"balance":7,"used":true}`, "wishes": `["shoes"]`,
	}, {
		"claims": `{"items":[],"next":null}`, "entries": `{"items":[],"next":null}`, "inbox": `{"items":[],"next":null,"unread":0}`,
		"points": `{"balance":0,"used":false}`, "wishes": `[]`,
	}}
	users := []string{"ann", "bob"}
	answers := rig.Crowd(16, 16, func(i int) rig.Answer { return api.For(users[i%2]).Get("/v1/me?with=points,wishes,inbox") })
	for i, answer := range answers {
		got := rig.As[map[string]json.RawMessage](answer.Want(http.StatusOK))
		for part, want := range wants[i%2] {
			if string(got[part]) != strings.TrimSpace(want) {
				t.Errorf("%s has the %s %s, want %s", users[i%2], part, got[part], want)
			}
		}
	}
	if plain := api.For("cy").Get("/v1/me"); len(rig.As[map[string]json.RawMessage](plain)) != 4 {
		t.Errorf("with nothing added, the answer is %s", plain)
	}
	api.For("cy").Get("/v1/me?with=cake").Refused(http.StatusUnprocessableEntity, "invalid")
	api.Anybody().Get("/v1/me").Refused(http.StatusUnauthorized, "unauthenticated")
}

func TestStreamGoesOnFromAReading(t *testing.T) {
	t.Parallel()
	site := rig.New(t)
	first, second := site.Serve(), site.Serve()
	first.Sale("mug", "", 5)
	place := rig.As[struct {
		ID string `json:"last_event_id"`
	}](first.Shopper("ann").Get("/v1/me")).ID
	claim(first, "ann", "mug")
	open(t, second, "", "Authorization", "Bearer "+rig.Token("ann"), "Last-Event-ID", place).want("claim mug confirmed MUG-0")
}

func TestWalletsThatAreReadTogetherStayApart(t *testing.T) {
	t.Parallel()
	const users, limits = 12, 4
	api := rig.New(t).Serve()
	api.Sale("mug", `"per_user_limit": 5`, 100)
	newestFirst := make([][]string, users)
	for user := range users {
		for range user % 5 {
			newestFirst[user] = append([]string{claim(api, fmt.Sprint(user), "mug").Code}, newestFirst[user]...)
		}
	}
	answers := rig.Crowd(users*limits, users*limits, func(i int) rig.Answer {
		return api.For(fmt.Sprint(i / limits)).Get(fmt.Sprint("/v1/me/claims?limit=", 1+i%limits))
	})
	for i, answer := range answers {
		var codes []string
		wallet := rig.As[page.Page[ledger.Claim]](answer.Want(http.StatusOK))
		if want := min(1+i%limits, len(newestFirst[i/limits])); len(wallet.Items) != want {
			t.Fatalf("%s has not %d claims", answer, want)
		}
		if wallet.Next != nil {
			rest := api.For(fmt.Sprint(i / limits)).Get("/v1/me/claims?cursor=" + *wallet.Next)
			wallet.Items = append(wallet.Items, rig.As[page.Page[ledger.Claim]](rest).Items...)
		}
		for _, c := range wallet.Items {
			codes = append(codes, c.Code)
		}
		wantList(t, codes, newestFirst[i/limits]...)
	}
}

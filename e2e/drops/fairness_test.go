package drops

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"doorbuster/e2e/rig"
	"doorbuster/internal/ledger/entry"
	"doorbuster/internal/testbed"
)

// published is a draw as anybody reads it.
type published struct {
	Commitment string
	Digest     *string `json:"entries_digest"`
	FrozenAt   *string `json:"frozen_at"`
	Source     string  `json:"public_value_source"`
	Secret     *string
}

func (d drop) published() published {
	d.t.Helper()
	return rig.As[published](d.Anybody().Get(draw).Want(http.StatusOK))
}

func (d drop) refuseEdits(fields ...string) {
	d.t.Helper()
	for _, field := range fields {
		d.Admin().Patch(admin, "{"+field+"}").Refused(http.StatusConflict, "wrong_state")
	}
}

func in(field string, year int) string { return fmt.Sprintf(`%q: "%d-01-01T00:00:00Z"`, field, year) }

func TestTimesMoveOnlyLaterOnceThereIsAnEntry(t *testing.T) {
	t.Parallel()
	d := newDrop(t, `"allocation": "raffle", `+later, 1)
	d.edit("{" + in("starts_at", 2900) + "}")
	d.enter("friend")
	d.refuseEdits(in("starts_at", 2000), in("starts_at", 2899), in("entries_close_at", 2800), in("ends_at", 2950),
		in("valid_until", 2950), in("entries_open_at", 2800), `"public_value_source": "my dice"`)
	d.edit("{" + in("starts_at", 2910) + "," + in("entries_close_at", 2905) + "}")
	d.enter("stranger")
	if p := d.published(); p.FrozenAt != nil {
		t.Errorf("frozen at %s", *p.FrozenAt)
	}

	d.reach("entries_close_at")
	d.refuseEdits(in("entries_close_at", 2906), in("entries_close_at", 2920), `"entries_close_at": null`)
	d.edit("{" + in("starts_at", 2920) + "}") // the draw is still to come
	d.reach("starts_at")
	d.refuseEdits(later)
	if len(d.inLine()) != 2 || d.published().FrozenAt == nil {
		t.Errorf("%v are in the draw %+v", d.inLine(), d.published())
	}
	d.reach("ends_at")
	d.refuseEdits(`"ends_at": null`)
}

func TestLineIsNotPostponedOnceItsTimeHasCome(t *testing.T) {
	t.Parallel()
	site := rig.New(t) // with no worker, nothing has frozen it yet
	d := drop{site.Serve(), t, site}
	d.Sale("drop", `"allocation": "line", `+later, 1)
	d.enter("friend")
	d.reach("starts_at")
	d.refuseEdits(later)
}

func TestWaitingListIsNotEndedEarly(t *testing.T) {
	t.Parallel()
	d := newDrop(t, `"allocation": "waitlist", `+in("ends_at", 2900), 0)
	d.enter("ann")
	d.refuseEdits(in("ends_at", 2000))
	d.edit(`{"ends_at": null}`)
}

func TestEmptyDrawIsRenewedWhenItIsPostponed(t *testing.T) {
	t.Parallel()
	d := newDrop(t, `"allocation": "line", `+in("starts_at", 2000), 1)
	d.inLine()
	spent := d.published()
	d.edit("{" + later + "}")
	if p := d.published(); p.Secret != nil || p.Digest != nil || p.FrozenAt != nil || p.Commitment == spent.Commitment {
		t.Fatalf("the draw is %+v, and was %+v", p, spent)
	}
	if e := d.enter("ann"); e.Status != entry.Entered {
		t.Errorf("got %+v", e)
	}
}

func TestUnitsGoOutInTheOrderOfPositions(t *testing.T) {
	t.Parallel()
	for name, fields := range map[string]string{"plain": "", "shards": `"shards": 4, `, "group": `"group": "g", `} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			d := newDrop(t, fields+`"allocation": "raffle", "paused": true, `+later, 0)
			var prizes []string
			for _, batch := range [][]string{{"FIRST"}, users("SECOND", 4), users("THIRD", 25)} {
				d.Admin().Post(admin+"/batches?online=true", strings.Join(batch, "\n")+"\n").Want(http.StatusCreated)
				prizes = append(prizes, batch...)
			}
			d.enter(users("u", 40)...)
			d.reach("starts_at")
			order := d.inLine()
			if name == "group" { // only the ledger refuses the first, whose prize then goes to the second
				d.Sale("rival", `"group": "g"`, 1)
				d.For(order[0]).Claim("rival").Want(http.StatusCreated)
				order = order[1:]
			}
			d.edit(`{"paused": false}`)
			var got []string
			for _, user := range order[:len(prizes)] {
				got = append(got, d.await(user, entry.Won).Claim.Code)
			}
			if !slices.Equal(got, prizes) {
				t.Errorf("the winners got %v", got)
			}
			d.wantCleanAudit()
		})
	}
}

func TestAudienceAppliesAgainAtTheServing(t *testing.T) {
	t.Parallel()
	d := newDrop(t, `"allocation": "raffle", `+later, 10)
	const banned = "/v1/admin/audiences/banned"
	d.Admin().Do(http.MethodPut, banned, "user_id\neve\n").Want(http.StatusCreated)
	d.edit(`{"audience": {"none_of": ["banned"]}}`)
	bots, people := users("bot", 30), users("person", 3)
	d.enter(slices.Concat(bots, people)...)
	d.Admin().Do(http.MethodPut, banned, "user_id\n"+strings.Join(bots, "\n")).Want(http.StatusOK)
	d.site.Redis.FlushAll(t.Context()) // a list that is not loaded neither admits nor skips anybody
	d.reach("starts_at")
	testbed.Eventually(t, "all have had their turn", func() bool { return !slices.ContainsFunc(d.all(), entry.Entry.Waits) })
	if e := d.await("bot0", entry.Skipped); e.Reason != "not_eligible" || !same(d.winners(), people) {
		t.Errorf("%v have won, and a bot has %+v", d.winners(), e)
	}
	d.wantCleanAudit()
}

func TestRaffleWithASourceWaitsForItsValue(t *testing.T) {
	t.Parallel()
	const source = "the lottery's numbers of 1 March"
	d := newDrop(t, `"allocation": "raffle", "public_value_source": "`+source+`", `+later, 1)
	d.enter("ann")
	d.refuseEdits(`"public_value_source": ""`)
	d.reach("starts_at")
	testbed.Eventually(t, "the entries are listed", func() bool { return d.published().Digest != nil })
	if p := d.published(); p.Secret != nil || p.Source != source {
		t.Fatalf("before the value: %+v", p)
	}
	d.Admin().Do(http.MethodPut, admin+"/draw", `{"public_value": "4 8 15"}`).Want(http.StatusOK)
	d.await("ann", entry.Won)
	if says := d.run(rig.Program(t, "doorbuster"), "draw", "verify", "drop"); !strings.Contains(says, "operator was bound") || !strings.Contains(says, source) {
		t.Error(says)
	}
}

func TestRaffleThatEndsWithoutItsValueHasNoWinner(t *testing.T) {
	t.Parallel()
	d := newDrop(t, `"allocation": "raffle", "public_value_source": "a lottery", `+later, 1)
	d.enter("ann")
	d.reach("starts_at")
	d.Admin().Delete(admin).Want(http.StatusOK)
	d.await("ann", entry.Lost)
	if says := d.run(rig.Program(t, "doorbuster"), "draw", "verify", "drop"); !strings.Contains(says, "operator was not bound") {
		t.Error(says)
	}
}

func TestWaitingListSharesTheCapWithDirectClaims(t *testing.T) {
	t.Parallel()
	d := newDrop(t, `"allocation": "waitlist", "per_ip_limit": 3, "shards": 2`, 2)
	home := func(user string) rig.Caller { return d.For(user).With("X-User-IP", "192.0.2.1") }
	for _, user := range users("quick", 2) {
		home(user).Claim("drop").Want(http.StatusCreated)
	}
	for _, user := range users("slow", 3) {
		home(user).Post(entries, "").Want(http.StatusCreated)
	}
	d.Admin().Post(admin+"/batches?online=true", "A\nB\nC\nD\n").Want(http.StatusCreated)
	d.await("slow0", entry.Won)
	if e := d.await("slow2", entry.Skipped); e.Reason != "cap_reached" {
		t.Errorf("got %+v", e)
	}
	testbed.Eventually(t, "a direct claim meets the cap", func() bool {
		return strings.Contains(string(home("late").Claim("drop").Want(http.StatusConflict).Body), "cap_reached")
	})
	d.wantCleanAudit()
}

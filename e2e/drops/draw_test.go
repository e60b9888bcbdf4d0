package drops

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"doorbuster/e2e/rig"
	"doorbuster/internal/admin/audit"
	"doorbuster/internal/cli/client"
	"doorbuster/internal/cli/rehearse"
	"doorbuster/internal/ledger/entry"
)

// The secret and the ids are put in place of the random ones, so the outcome is fixed. An id
// follows from the order of first arrival, which is all that a bot could hope to use.
func TestBotsWinNoMoreOftenThanSlowUsers(t *testing.T) {
	t.Parallel()
	const bots, people, units = 100, 900, 200
	d := newDrop(t, `"allocation": "line", "shards": 2, `+later, units)
	hammer := func(i int) rig.Answer {
		bot := d.For(fmt.Sprint("bot", i%bots))
		bot.Post(entries, "")
		bot.Claim("drop")
		bot.Get(draw)
		return bot.Get(mine).Want(http.StatusOK)
	}
	first := rig.Crowd(bots, 16, hammer)
	rig.Crowd(bots, 16, func(i int) rig.Answer {
		bot := d.For(fmt.Sprint("bot", i))
		bot.Delete(mine).Want(http.StatusOK)
		again := bot.Post(entries, "").Want(http.StatusCreated)
		if rig.As[entry.Entry](again).ID != rig.As[entry.Entry](first[i]).ID {
			t.Errorf("entering again gave a new id: %v", again)
		}
		return again
	})
	rig.Crowd(people, 32, func(i int) rig.Answer {
		return d.For(fmt.Sprint("person", i)).Post(entries, "").Want(http.StatusCreated)
	})
	d.count(`WITH seeded AS (UPDATE draws SET secret = 'seed 1'), ids AS (UPDATE entries SET id = md5(user_id)) SELECT 0`)
	d.reach("starts_at")
	rig.Crowd(2*bots, 16, hammer)
	d.awaitServing(units)

	winners := d.winners()
	won := len(slices.DeleteFunc(slices.Clone(winners), func(user string) bool { return !strings.HasPrefix(user, "bot") }))
	if len(winners) != units || won < 9 || won > 31 { // 20 are to be expected, with a deviation of 3.8
		t.Errorf("bots won %d of %d", won, len(winners))
	}
	if !same(winners, d.inLine()[:units]) {
		t.Error("the winners are not the first in line")
	}
	d.wantCleanAudit()
}

func TestPublicRoutesAloneGiveTheWinners(t *testing.T) {
	t.Parallel()
	const units = 70
	d := newDrop(t, `"allocation": "raffle", "entries_close_at": "2998-01-01T00:00:00Z", `+later, units)
	promised := rig.As[entry.Draw](d.Anybody().Get(draw).Want(http.StatusOK))
	owners := make(map[string]string)
	for _, user := range users("u", 150) {
		owners[d.enter(user).ID] = user
	}
	d.For("u0").Delete(mine).Want(http.StatusOK)
	setValue := func(value string) rig.Answer {
		return d.Admin().Do(http.MethodPut, admin+"/draw", `{"public_value": "`+value+`"}`)
	}
	setValue("early").Refused(http.StatusConflict, "wrong_state")
	d.Anybody().Get(draw+"/entries").Refused(http.StatusConflict, "wrong_state")

	d.reach("entries_close_at")
	d.For("late").Post(entries, "").Refused(http.StatusConflict, "ended")
	d.For("u1").Post(entries, "").Want(http.StatusOK)
	setValue("7 19 23 ünd 41").Want(http.StatusOK)
	frozen := rig.As[entry.Draw](setValue("7 19 23 ünd 41").Want(http.StatusOK))
	setValue("better").Refused(http.StatusConflict, "wrong_state")
	if frozen.Secret != nil || frozen.Digest == nil || frozen.Entries != 149 || frozen.Commitment != promised.Commitment {
		t.Fatalf("before the draw: %+v", frozen)
	}
	d.reach("starts_at")
	d.awaitServing(units)

	// No edit or rebuild draws again.
	d.refuseEdits(later + `, "entries_close_at": null`)
	d.For("late").Post(entries, "").Refused(http.StatusConflict, "ended")
	d.Admin().Patch(admin, `{"allocation": "line"}`).Refused(http.StatusConflict, "wrong_state")
	d.site.Redis.FlushAll(t.Context())
	d.edit(`{"name": "Rebuilt"}`)

	manual, err := os.ReadFile("../../docs/selling/fair-drops.md")
	if err != nil {
		t.Fatal(err)
	}
	script := regexp.MustCompile("(?s)```sh\n(draw=.*?)```").FindSubmatch(manual)[1]
	byShell := strings.Fields(d.run("sh", "-c", string(script)))
	var verified struct {
		First []string
		Bound bool `json:"operator_bound"`
	}
	byCommand := d.run(rig.Program(t, "doorbuster"), "draw", "verify", "drop", "--json", "--first", "999", "--commitment", promised.Commitment)
	if err := json.Unmarshal([]byte(byCommand), &verified); err != nil || verified.Bound || !slices.Equal(verified.First, byShell) {
		t.Fatalf("the manual gives %v, and the command %s", byShell, byCommand)
	}
	for i, id := range byShell {
		byShell[i] = owners[id]
	}
	if !slices.Equal(byShell, d.inLine()) || !same(byShell[:units], d.winners()) {
		t.Errorf("the check gives %v, and the ledger has %v", byShell, d.winners())
	}
}

// run returns what a program prints that knows the API's address, and no key.
func (d drop) run(program string, args ...string) string {
	d.t.Helper()
	cmd := exec.CommandContext(d.t.Context(), program, args...)
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "DOORBUSTER_URL=" + d.URL}
	output, err := cmd.CombinedOutput()
	if err != nil {
		d.t.Fatalf("%v: %s", err, output)
	}
	return string(output)
}

func TestAuditFindsAnEntryThatWasPassedOver(t *testing.T) {
	t.Parallel()
	d := newDrop(t, `"allocation": "line", `+later, 1)
	d.enter(users("u", 3)...)
	d.reach("starts_at")
	d.awaitServing(1)
	d.count(`UPDATE lines SET passed = 2 RETURNING 0`)
	if found := rig.As[audit.Report](d.Admin().Get(admin + "/audit")).Findings; len(found) != 1 || found[0].User != d.inLine()[1] {
		t.Errorf("the audit found %+v", found)
	}
}

func TestRehearsalsOfEachAllocation(t *testing.T) {
	t.Parallel()
	d := newDrop(t, "", 0)
	for _, allocation := range []string{"raffle", "waitlist"} {
		outcome, err := rehearse.Sale{
			Admin: client.New(d.URL, rig.AdminKey), ServiceKey: rig.ServiceKey, Codes: 20, Users: 50, Connections: 8, Shards: 2,
			Allocation: allocation, Progress: func(string, int, int) {},
		}.Run(t.Context())
		if err != nil || !outcome.Sound() || outcome.Recorded != 20 || outcome.Answers[rehearse.Entered] != 50 {
			t.Errorf("%s: %+v, %v", allocation, outcome, err)
		}
	}
	if left := d.count(`SELECT count(*) FROM entries`); left > 0 {
		t.Errorf("%d entries are left", left)
	}
}

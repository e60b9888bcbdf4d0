package records_test

import (
	"testing"

	"doorbuster/e2e/rig"
)

func TestTheCommandLineSaysWhatWillHappen(t *testing.T) {
	api := rig.New(t).Serve()
	sh := newShell(t, api.URL)
	create := []string{
		"coupon", "create", "week", "--starts-at", "2099-03-02T00:00:00Z", "--ends-at", "2099-03-06T18:00:00Z", "--group", "march",
		"--rounds", `{"at": ["10:00"], "days": ["sat", "sun"], "units": 5}`,
	}
	mentions(t, sh.run(append(create, "--dry-run")...), "Not ready: No round falls before the end", "Nothing was stored.")
	sh.run(create...)
	sh.run("batch", "generate", "week", "20", "--online")
	mentions(t, sh.run("coupon", "edit", "week", "--ends-at", "null"), "The next round opens at 2099-03-07T10:00:00Z.", "It is ready for the sale.")
	mentions(t, sh.run("coupon", "list", "--group", "march"), "round@2099-03-07T10:00:00Z")

	release := []string{"coupon", "edit", "week", "--rounds", "null", "--starts-at", "null"}
	mentions(t, sh.run(append(release, "--dry-run")...), "The sale opens at once.", "20 of the 20")
	equal(t, "the rounds are kept", api.View("week").Rounds != nil, true)
	sh.run(release...) // a script is not asked
	equal(t, "the rounds are kept", api.View("week").Rounds != nil, false)
}

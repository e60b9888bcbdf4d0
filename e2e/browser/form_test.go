package browser_test

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"doorbuster/e2e/rig"
	"doorbuster/internal/admin"
	"doorbuster/internal/coupon"
)

// unfold opens a section of the coupon form.
func (b *tab) unfold(title string) {
	b.t.Helper()
	b.see("More settings")
	b.run(fmt.Sprintf(`[...document.querySelectorAll("summary")].find((e) => e.textContent === %q).parentElement.open = true`, title))
}

// kindOfSale is what a new user types after one choice, and what they then read and get.
type kindOfSale struct {
	choice, id string
	typed      [][2]string
	ticked     []string
	promised   []string
	stored     func(admin.View) bool
}

var kindsOfSale = []kindOfSale{
	{"Codes", "codes", [][2]string{{"Ends", "2099-03-01T10:00"}}, nil, []string{"On sale as soon as stock is online", "500 left", "Ends Mar 1, 2099"},
		func(v admin.View) bool { return v.Kind == coupon.Codes && v.Listed && v.EndsAt != nil }},
	{"Gift cards", "cards", [][2]string{{"Price in points", "30"}}, nil, []string{"Claim for 30 points"},
		func(v admin.View) bool { return v.PointsCost == 30 }},
	{"A shared code", "shared", [][2]string{{"The shared code", "FRIDAY"}}, nil, []string{"1 use of the code"},
		func(v admin.View) bool { return v.Kind == coupon.Shared && v.Code == "FRIDAY" }},
	{"Daily rounds", "rounds", [][2]string{{"Rounds open at", "09:30"}}, []string{"Saturday", "Sunday"}, []string{"100 at 09:30 on Saturday and Sunday", "Next round", "Opens in"},
		func(v admin.View) bool {
			return slices.Equal(v.Rounds.Days, []string{"sat", "sun"}) && strings.HasPrefix(v.Rounds.TimeZone, "Asia/")
		}},
	{"Tickets", "tickets", [][2]string{{"Time to pay", "2"}, {"Unit of time", "hour"}}, nil, []string{"1 to 4", "up to 4 units", "not paid within 2 hours"},
		func(v admin.View) bool {
			return v.Kind == coupon.Counted && v.PerUserLimit == 4 && v.HoldSeconds == 7200
		}},
	{"A line", "line", nil, nil, []string{"The draw is", "are shuffled"},
		func(v admin.View) bool { return v.Allocation == coupon.Line }},
	{"A raffle", "raffle", [][2]string{{"Time of the draw", "2099-03-01T10:00"}, {"Group", " "}, {"Name of the new group", "runner"}}, []string{"One entry in the group"},
		[]string{"Entries close Mar 1, 2099", "Entries close in", "enter for only one coupon of the group “runner”"},
		func(v admin.View) bool {
			return v.Allocation == coupon.Raffle && v.Group == "runner" && v.OneEntryPerGroup
		}},
	{"A drop for guests", "guests", [][2]string{{"Link for “Use it now”", "https://shop.example/discount/{code}"}}, nil, []string{"anybody who proves an e-mail address"},
		func(v admin.View) bool { return v.Guests && v.Mail && v.UseURL != "" }},
}

func setUpEachKind(t *testing.T, chromium context.Context) {
	site := rig.New(t)
	site.Mail()
	api := site.Serve()
	site.Work()
	owner := ownersTab(t, chromium, api)
	owner.click("New coupon")
	owner.see("What kind of sale")
	owner.inspect("new-choice")
	for _, kind := range kindsOfSale {
		owner.open("/admin/new")
		owner.click(kind.choice)
		owner.see("Your deal")
		owner.seeNo("Shards", "Seconds")
		owner.fill("Name", kind.id)
		for _, typed := range kind.typed {
			owner.fill(typed[0], typed[1])
		}
		for _, box := range kind.ticked {
			owner.click(box)
		}
		owner.see(kind.promised...)
		owner.open("/admin/new?sale=" + kind.id) // what was picked outlasts a reload, as typing does
		owner.see(kind.promised...)
		owner.inspect("new-" + kind.id)
		owner.click("Create the coupon")
		owner.see("The coupon is created. Now")
		if v := api.View(kind.id); !kind.stored(v) {
			t.Errorf("%s was stored as %+v", kind.choice, v)
		}
	}
	owner.open("/admin/coupons/raffle")
	owner.see("A raffle", "Entries close Mar 1, 2099", "The draw is", "No stock is online")
	owner.inspect("overview-raffle")
	owner.open("/admin/coupons/tickets")
	owner.see("Price Paid at your shop", "Time to pay 2 hours")
}

func askBeforeAnEdit(t *testing.T, chromium context.Context) {
	v := atConsole(t, chromium, "/admin/coupons/daily", func(v visit) {
		v.Sale("daily", startsIn(-time.Hour)+fmt.Sprintf(`, "rounds": {"at": [%q], "units": 1}`, time.Now().Add(-2*time.Minute).UTC().Format("15:04")), 95)
		v.Sale("week", `"starts_at": "2099-03-02T00:00:00Z", "ends_at": "2099-03-06T18:00:00Z", "rounds": {"at": ["10:00"], "days": ["sat", "sun"], "units": 5}`, 5)
		v.For("ada").Claim("daily").Want(http.StatusCreated)
	})
	v.see("Between rounds", "Next round", "Available 94")
	v.seeNo("Sold out")
	v.inspect("overview-between-rounds")

	v.click("Settings")
	v.click("×Clear time 1")
	v.see("Units that go on sale at once: 94 of the 94")
	v.click("Save changes")
	v.see("Save these changes?")
	v.inspect("settings-ask")
	v.click("Go back")
	v.see("Nothing has been saved.", "Not saved yet")
	if v.View("daily").Rounds == nil {
		t.Error("an edit that was called off has been saved")
	}
	v.click("Discard")
	v.seeNo("Not saved yet")
	v.fill("Opens", "")
	v.fill("Ends", "2020-03-01T10:00")
	v.click("Save changes")
	v.see("Save these changes? The sale ends at once, because “Ends” is in the past.")
	v.click("Save all the same")
	v.see("Saved.", "Ended Mar 1, 2020")

	v.open("/admin/coupons/week")
	v.see("Not ready for the sale", "No round falls before the end, so the sale never opens")
	v.seeNo("1970")
	v.open("/shop?coupon=week#token=" + rig.Token("ada"))
	v.see("Not open yet")
	v.seeNo("Opens in")
}

func copyIntoAGroup(t *testing.T, chromium context.Context) {
	v := atConsole(t, chromium, "/admin/new", func(v visit) {
		v.Sale("red", `"group": "colours", "paused": true, "points_cost": 5`, 0)
		v.Admin().Delete(coupons + "/red").Want(http.StatusOK)
	})
	v.click("A copy")
	v.click("red")
	v.see("but not its stock, dates, group or pause", "5 points")
	v.unfold("Who may claim")
	v.wantValue("Group", "")
	v.fill("Name", "Blue")
	v.fill("Group", " ")
	v.fill("Name of the new group", "Colours")
	v.click("Create the coupon")
	v.seeBeside("Group", `differs only in letter case from the group "colours"`)
	v.inspect("new-copy")
	v.fill("Group", "colours")
	v.gate.once("POST /v1/admin/coupons", v.gate.loseAnswer)
	v.click("Create the coupon")
	v.see("Sending the same again does nothing twice")
	v.click("Create the coupon")
	v.see("The coupon is created.")
	if c := v.View("blue"); c.Paused || c.Group != "colours" || c.PointsCost != 5 {
		t.Errorf("the copy is %+v", c)
	}

	v.click("Coupons")
	v.click("Groups")
	v.click("colours")
	v.see("The group “colours”", "Blue", "red · group colours")
	v.inspect("group")
}

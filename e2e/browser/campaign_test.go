package browser_test

import (
	"context"
	"net/http"
	"strings"
	"testing"

	"doorbuster/e2e/rig"
)

func setUpCampaigns(t *testing.T, browser context.Context) {
	api := rig.New(t).Serve()
	owner := ownersTab(t, browser, api)
	owner.expectRefusal(http.StatusUnprocessableEntity) // of the preview, while the form is half filled in
	owner.open("/admin/new?sale=rounds")
	for _, section := range []string{"Schedule", "Claiming", "Who may claim"} {
		owner.unfold(section)
	}
	owner.click("Add a time")
	for _, typed := range [][2]string{
		{"Name", "Friday"}, {"Each claim gets", "shared"}, {"The shared code", "FRIDAY"}, {"Group", " "}, {"Name of the new group", "autumn"},
		{"Time to use a code", "3"}, {"Time 2", "20:00"}, {"Units in each round", "500"}, {"Claims for each shopper", "14"},
	} {
		owner.fill(typed[0], typed[1])
	}
	owner.click("Create the coupon")
	owner.see("How often FRIDAY can be used")
	owner.click("Overview")
	owner.see("500 at 10:00 and 20:00", "Next round", "autumn", "3 days")
	owner.inspect("overview-rounds")

	owner.click("Settings")
	owner.click("Copy the coupon")
	owner.see("New coupon")
	owner.unfold("Claiming")
	for label, value := range map[string]string{"Id": "cards", "Each claim gets": "codes", "Rounds open at": "", "Time 2": ""} {
		owner.fill(label, value)
	}
	owner.click("Create the coupon")
	owner.see("Drop a file")
	owner.drop("cards.csv", "code,pin,expires,note\nA1,0042,2999-12-31,x\n")
	owner.see("0042", "Days end in", "These columns are not stored: note.")
	owner.inspect("stock-cards")
	owner.click("Add 1 code")
	owner.see("1 added")
	if v := api.View("cards"); v.Group != "" || v.Rounds != nil || v.PerUserLimit != 14 {
		t.Errorf("the copy is %+v", v)
	}
	if a := api.Admin().Get("/v1/admin/coupons/cards/batches/1/codes"); !strings.Contains(string(a.Body), `2999-12-31T18:30:00Z,"{""pin"":""0042""}"`) {
		t.Error(a)
	}
}

package browser_test

import (
	"context"
	"strings"
	"testing"

	"doorbuster/e2e/rig"
)

func setUpCampaigns(t *testing.T, browser context.Context) {
	api := rig.New(t).Serve()
	owner := ownersTab(t, browser, api)
	owner.open("/admin/new")
	for label, value := range map[string]string{
		"Name": "Friday", "Each claim gets": "shared", "The shared code": "FRIDAY", "Group": "autumn", "Seconds to use a code": "3600",
		"Rounds open at": "10:00, 20:00", "Units in each round": "500", "For each shopper in a round": "1", "Claims for each shopper": "14",
	} {
		owner.fill(label, value)
	}
	owner.click("Create the coupon")
	owner.see("How often FRIDAY can be used")
	owner.click("Overview")
	owner.see("500 at 10:00, 20:00", "Next round", "autumn", "3,600 seconds")
	owner.inspect("overview-rounds")

	owner.click("Settings")
	owner.click("Copy the coupon")
	owner.see("New coupon")
	for label, value := range map[string]string{"Id": "cards", "Each claim gets": "codes", "The shared code": "", "Rounds open at": ""} {
		owner.fill(label, value)
	}
	owner.click("Create the coupon")
	owner.see("Drop a file")
	owner.drop("cards.csv", "code,pin,expires\nA1,0042,2999-12-31\n")
	owner.click("Keep “pin”")
	owner.see("These columns are not stored: expires")
	owner.click("Codes expire by")
	owner.see("Days end in")
	owner.inspect("stock-cards")
	owner.click("Add 1 code")
	owner.see("1 added")
	if v := api.View("cards"); v.Group != "autumn" || v.Rounds != nil || v.PerUserLimit != 14 {
		t.Errorf("the copy is %+v", v)
	}
	if a := api.Admin().Get("/v1/admin/coupons/cards/batches/1/codes"); !strings.Contains(string(a.Body), `2999-12-31T18:30:00Z,"{""pin"":""0042""}"`) {
		t.Error(a)
	}
}

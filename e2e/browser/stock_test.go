package browser_test

import (
	"context"
	"fmt"
	"net/http"
	"testing"

	"doorbuster/e2e/rig"
	"doorbuster/internal/lock"
)

func restock(t *testing.T, browser context.Context) {
	site := rig.New(t)
	api := site.Serve()
	site.Work()
	owner := ownersTab(t, browser, api)
	generateAndDelete(owner, api)
	addUnits(owner, api)
	forceLock(owner, site)
}

func generateAndDelete(owner *tab, api *rig.API) {
	api.Sale("spring", "", 0)
	owner.open("/admin/coupons/spring/stock")
	owner.click("Generate codes")
	owner.fill("How many", "60")
	owner.fill("Pattern", "MADE-########")
	owner.click("Put it online at once")
	owner.inspect("stock-generate")
	owner.click("Generate")
	owner.see("60 added. The batch is online.")

	for i := range 51 { // one more than a page
		api.For(fmt.Sprintf("user-%02d", i)).Claim("spring").Want(http.StatusCreated)
	}
	owner.click("Delete")
	owner.see("Delete batch 1?")
	owner.click("Delete")
	owner.see("9 removed, and 51 kept for their claims.")
	owner.click("Claims")
	owner.see("MADE-")
	owner.click("Show more")
	owner.see("user-00", "user-50")
	owner.seeNo("Show more")
}

func addUnits(owner *tab, api *rig.API) {
	api.Sale("tv", `"kind": "counted"`, 0)
	owner.open("/admin/coupons/tv/stock")
	owner.fill("How many", "7")
	owner.click("Put it online at once")
	owner.click("Add units")
	owner.see("7 added. The batch is online.", "Take offline")
	owner.inspect("stock-counted")
	if stock := api.View("tv").Stock; stock.Available != 7 {
		owner.t.Errorf("stock is %+v", stock)
	}
}

func forceLock(owner *tab, site *rig.Site) {
	locker, err := lock.New(lock.Config{Redis: site.Redis.Client, DB: site.DB.Pool})
	owner.must(err)
	defer locker.Close()
	_, err = locker.Mutex("jammed").Lock(owner.t.Context())
	owner.must(err)

	owner.click("System") // it lists the coordinator's lock too, before this one
	owner.see("jammed")
	owner.inspect("system-locked")
	owner.click("Force open")
	owner.click("Force open")
	owner.see("The lock is open.")
	owner.seeNo("jammed")
}

//go:build upgrade

package upgrade

import "testing"

func TestRollingUpgradeLosesNoClaim(t *testing.T) {
	forEachRelease(t, func(t *testing.T, commit string) {
		t.Run("worker first", func(t *testing.T) { upgradeWorkerFirst(t, commit) })
		t.Run("API first", func(t *testing.T) { upgradeAPIFirst(t, commit) })
	})
}

func upgradeWorkerFirst(t *testing.T, commit string) {
	t.Parallel()
	released, current := newSites(t, commit)
	oldWorker := released.StartWorker()
	oldAPI := released.StartAPI()
	sale := openSale(t, oldAPI.API)

	t.Log("the old API beside the new worker")
	current.StartWorker()
	stop(t, oldWorker)
	sale.manageThrough(oldAPI.API)

	t.Log("the old API restarts on the new schema")
	sale.stopAPI(oldAPI)
	oldAPI = sale.startAPI(released)
	sale.awaitClaims()

	t.Log("both APIs")
	newAPI := sale.startAPI(current)
	sale.manageThrough(newAPI.API)
	sale.manageThrough(oldAPI.API)

	t.Log("the new programs alone")
	sale.stopAPI(oldAPI)
	sale.awaitClaims()
	sale.sellOutAndJudge(newAPI.API)
}

func upgradeAPIFirst(t *testing.T, commit string) {
	t.Parallel()
	released, current := newSites(t, commit)
	oldWorker := released.StartWorker()
	oldAPI := released.StartAPI()
	sale := openSale(t, oldAPI.API)

	t.Log("the new API beside the old worker")
	newAPI := sale.startAPI(current)
	sale.stopAPI(oldAPI)
	sale.manageThrough(newAPI.API)

	t.Log("the old worker restarts on the new schema")
	stop(t, oldWorker)
	oldWorker = released.StartWorker()
	sale.awaitClaims()

	t.Log("both workers")
	current.StartWorker()
	sale.manageThrough(newAPI.API)

	t.Log("the new programs alone")
	stop(t, oldWorker)
	sale.awaitClaims()
	sale.sellOutAndJudge(newAPI.API)
}

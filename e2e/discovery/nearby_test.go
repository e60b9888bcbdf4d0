package discovery_test

import (
	"fmt"
	"math"
	"net/http"
	"slices"
	"strings"
	"testing"

	"doorbuster/e2e/rig"
	"doorbuster/internal/admin/actionlog"
	"doorbuster/internal/discover"
	"doorbuster/internal/kit/page"
	"doorbuster/internal/testbed"
)

const (
	berlin  = `{"name": "Berlin", "latitude": 52.52, "longitude": 13.405}`
	paris   = `{"name": "Paris", "latitude": 48.8566, "longitude": 2.3522}`
	newYork = `{"name": "New York", "latitude": 40.7128, "longitude": -74.006}`
	london  = "51.5074,-0.1278"
)

func putStores(api *rig.API, id string, stores ...string) rig.Answer {
	return api.Admin().Do(http.MethodPut, "/v1/admin/coupons/"+id+"/stores", `{"stores": [`+strings.Join(stores, ",")+`]}`)
}

// place is a coupon that a search should find.
type place struct {
	id, store string
	km        float64
}

// awaitSearch allows 0.1%, since references differ on the Earth's radius.
func awaitSearch(t *testing.T, api *rig.API, query string, want ...place) (found page.Page[discover.Found]) {
	t.Helper()
	testbed.Eventually(t, fmt.Sprintf("%s finds %v", query, want), func() bool {
		found = rig.As[page.Page[discover.Found]](api.Anybody().Get("/v1/coupons?" + query).Want(200))
		return slices.EqualFunc(found.Items, want, func(f discover.Found, p place) bool {
			return f.ID == p.id && f.NearestStore.Name == p.store && math.Abs(*f.DistanceKM-p.km) <= p.km/1000+0.001
		})
	})
	return found
}

func TestNearbyListsOpenCouponsByKnownDistances(t *testing.T) {
	t.Parallel()
	site := rig.New(t)
	api := site.Serve()
	for id, fields := range map[string]string{"america": listed, "europe": listed, "edge": listed, "soon": upcoming, "secret": ""} {
		api.Sale(id, fields, 1)
		putStores(api, id, paris).Want(200)
	}
	api.Sale("online", listed, 1)
	putStores(api, "america", newYork).Want(200)
	putStores(api, "europe", berlin, paris).Want(200)
	putStores(api, "edge", `{"name": "Date line", "latitude": 0, "longitude": 180}`, `{"name": "Ice", "latitude": -85.05, "longitude": 0}`).Want(200)

	europe, america := place{"europe", "Paris", 343.6}, place{"america", "New York", 5570}
	awaitSearch(t, api, "radius_km=6000&near="+london, europe, america)
	awaitSearch(t, api, "radius_km=344&near="+london, europe)
	awaitSearch(t, api, "radius_km=343&near="+london)
	awaitSearch(t, api, "near=52.52,13.405", place{"europe", "Berlin", 0})
	awaitSearch(t, api, "radius_km=200&near=0,-179", place{"edge", "Date line", 111.2})
	awaitSearch(t, api, "radius_km=200&near=1,180", place{"edge", "Date line", 111.2})
	awaitSearch(t, api, "radius_km=200&near=-84.05,0", place{"edge", "Ice", 111.2})
	awaitSearch(t, api, "radius_km=20040&near="+london, europe, america, place{"edge", "Date line", 14288})

	first := awaitSearch(t, api, "limit=1&radius_km=6000&near="+london, europe)
	awaitSearch(t, api, "limit=1&radius_km=6000&near="+london+"&cursor="+*first.Next, america)

	wipe(t, site)
	awaitSearch(t, api, "radius_km=6000&near="+london, europe, america)

	putStores(api, "europe", berlin).Want(200)
	putStores(api, "america").Want(200)
	awaitSearch(t, api, "radius_km=6000&near="+london, place{"europe", "Berlin", 931.6})
}

func TestStoresAreCheckedAndLogged(t *testing.T) {
	t.Parallel()
	api := rig.New(t).Serve()
	api.Sale("c", listed, 0)
	for complaint, answer := range map[string]rig.Answer{
		"stores[1]: latitude":  putStores(api, "c", paris, `{"name": "Pole", "latitude": 90, "longitude": 0}`),
		"stores[0]: longitude": putStores(api, "c", `{"name": "x", "latitude": 0, "longitude": -180.1}`),
		"stores[0]: name":      putStores(api, "c", `{"name": "a\u0000", "latitude": 0, "longitude": 0}`),
		"longitude to be":      putStores(api, "c", `{"name": "x", "latitude": 0}`),
		"2000 at most":         putStores(api, "c", slices.Repeat([]string{paris}, 2001)...),
		"near: latitude":       api.Anybody().Get("/v1/coupons?near=NaN,0"),
		"near: longitude":      api.Anybody().Get("/v1/coupons?near=0,181"),
		"near must be":         api.Anybody().Get("/v1/coupons?near=Paris"),
		"radius_km must be":    api.Anybody().Get("/v1/coupons?near=0,0&radius_km=-1"),
		"radius_km needs":      api.Anybody().Get("/v1/coupons?radius_km=5"),
	} {
		if !strings.Contains(string(answer.Refused(422, "invalid").Body), complaint) {
			t.Errorf("want %q in %v", complaint, answer)
		}
	}
	putStores(api, "nothing", paris).Refused(404, "not_found")

	putStores(api, "c", paris, berlin).Want(200)
	putStores(api, "c", paris, berlin).Want(200) // changes nothing, so it is not logged
	stores := rig.As[struct{ Stores []discover.Store }](api.Admin().Get("/v1/admin/coupons/c/stores").Want(200)).Stores
	if len(stores) != 2 || stores[1] != (discover.Store{Name: "Berlin", Point: discover.Point{Latitude: 52.52, Longitude: 13.405}}) {
		t.Errorf("%+v", stores)
	}
	actions := rig.As[page.Page[actionlog.Action]](api.Admin().Get("/v1/admin/actions").Want(200)).Items
	if len(actions) != 2 || actions[0].Action != "coupon.stores" {
		t.Errorf("%+v", actions)
	}
	api.Admin().Delete("/v1/admin/coupons/c").Want(200)
	putStores(api, "c", paris).Refused(409, "wrong_state")
}

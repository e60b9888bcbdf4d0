//go:build upgrade

package upgrade

import (
	"fmt"
	"net/http"
	"slices"
	"testing"

	"doorbuster/e2e/rig"
)

// snapshot is what an API shows of the stored data: decoded JSON, by path.
type snapshot map[string]any

// takeSnapshot leaves out what the claims that are still to be queued will change.
func (s *seed) takeSnapshot(api *rig.API) snapshot {
	paths := []string{"/v1/admin/audiences"}
	coupons := append([]string{"ended", "archived"}, s.kinds...)
	if s.isFormat2() {
		coupons = append(coupons, "shared", "granted", "private", "line", "raffle")
		paths = append(paths, couponPath("line")+"/entries", couponPath("raffle")+"/entries", "/v1/coupons/raffle/draw")
		for _, c := range slices.Concat(s.claims["instant"], s.claims["orders"], []claim{s.granted, s.sharedUse}) {
			paths = append(paths, "/v1/admin/claims/"+c.ID)
		}
	}
	for _, coupon := range coupons {
		path := couponPath(coupon)
		paths = append(paths, path, path+"/batches", path+"/claims")
	}
	for _, n := range []int{latePayer, firstRecorded} {
		paths = append(paths, "/v1/admin/users/"+userName(n)+"/points")
	}
	shown := make(snapshot)
	for _, path := range paths {
		shown[path] = read[any](api, path)
	}
	for _, coupon := range coupons {
		shown["the actions on "+coupon] = changesOf(api, coupon)
	}
	shown["/v1/me/inbox"] = readInbox[any](api, latePayer)
	shown["/v1/me/claims"] = rig.As[any](asUser(api, firstRecorded).Get("/v1/me/claims").Want(http.StatusOK))
	return shown
}

// changesOf returns a coupon's actions without the looks at its codes, to which a snapshot itself adds.
func changesOf(api *rig.API, coupon string) []any {
	log := read[struct{ Items []any }](api, "/v1/admin/actions?limit=1000&coupon_id="+coupon)
	return slices.DeleteFunc(log.Items, func(item any) bool {
		action, _ := item.(map[string]any)
		return action["action"] == "codes.view"
	})
}

func wantSameSnapshot(t *testing.T, released, current snapshot) {
	t.Helper()
	for path, value := range released {
		wantKept(t, path, value, current[path])
	}
}

// wantKept compares two JSON values. Objects may have gained fields.
func wantKept(t *testing.T, path string, released, current any) {
	t.Helper()
	switch released := released.(type) {
	case map[string]any:
		object, _ := current.(map[string]any)
		delete(released, "warnings") // advice for people, which is not stored
		delete(released, "warning_details")
		if released["reveal"] == "instant" {
			released["reveal"] = "confirmed"
		}
		for name, value := range released {
			kept, found := object[name]
			if !found {
				t.Errorf("%s has lost the field %s", path, name)
				continue
			}
			wantKept(t, path+"."+name, value, kept)
		}
	case []any:
		list, isList := current.([]any)
		if !isList || len(list) != len(released) {
			t.Errorf("%s was %v and is %v", path, released, current)
			return
		}
		for i, value := range released {
			wantKept(t, fmt.Sprintf("%s[%d]", path, i), value, list[i])
		}
	default:
		if released != current {
			t.Errorf("%s was %v and is %v", path, released, current)
		}
	}
}

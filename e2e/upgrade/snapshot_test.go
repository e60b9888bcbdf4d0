//go:build upgrade

package upgrade

import (
	"fmt"
	"testing"

	"doorbuster/e2e/rig"
)

// snapshot is what an API shows of the stored data: decoded JSON, by path.
type snapshot map[string]any

func takeSnapshot(api *rig.API) snapshot {
	paths := []string{"/v1/admin/audiences", "/v1/admin/actions"}
	for coupon := range storedCoupons {
		path := couponPath(coupon)
		paths = append(paths, path, path+"/batches", path+"/claims")
	}
	for _, n := range []int{latePayer, firstRecorded} {
		paths = append(paths, "/v1/admin/users/"+userName(n)+"/points")
	}
	s := make(snapshot)
	for _, path := range paths {
		s[path] = read[any](api, path)
	}
	s["/v1/me/inbox"] = readInbox[any](api, latePayer)
	return s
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

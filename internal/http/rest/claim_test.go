package rest

import (
	"encoding/json"
	"testing"
	"time"

	"doorbuster/internal/ledger"
)

func FuzzEncodeClaimAgreesWithEncodingJSON(f *testing.F) {
	f.Add("ann", "A-1", uint32(12))
	f.Add("ann", "", uint32(1000))
	f.Add(`a"n\n`, "<é>", uint32(0))
	f.Fuzz(func(t *testing.T, user, code string, millis uint32) {
		c := ledger.Claim{ID: 10000428632, Coupon: "spring", User: user, Code: code, Status: ledger.Pending, ClaimedAt: time.UnixMilli(int64(millis)).UTC()}
		want, err := json.Marshal(c)
		if got := string(encodeClaim(&c)); err != nil || got != string(want)+"\n" {
			t.Errorf("got %s, want %s (%v)", got, want, err)
		}
	})
}

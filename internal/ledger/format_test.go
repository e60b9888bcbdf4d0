package ledger

import (
	"slices"
	"testing"
	"time"

	"doorbuster/internal/ledger/feed"
)

// goldenChanges is format 1, as docs/contributing/formats.md specifies it. Never edit it.
const goldenChanges = "\x00\x00\x00\x00\x00\x00\x00\x07" + "\x06spring" + "\x03ann" + "\x00\x01" + "\x00" +
	"\x01\xa3\x00\x00\x00\x01" + "\x01\xa3\x00\x00\x00\x02" + "\x00\x00" +
	"\x00\x00\x00\x00\x00\x00\x00\x08" + "\x06spring" + "\x04zoë" + "\x02\x06" + "\x07by_shop" +
	"\x01\xa3\x00\x00\x00\x01" + "\x00\x00\x00\x00\x00\x00" + "\x00\x03o-1"

func unpack(payload string) []ClaimChange {
	return slices.Collect(ClaimChanges(feed.Row{Topic: "claims", Payload: []byte(payload)}))
}

func TestGoldenChanges(t *testing.T) {
	at := time.UnixMilli(0x01a3_0000_0001).UTC()
	want := []ClaimChange{
		{ID: 7, Coupon: "spring", User: "ann", From: Pending, Status: Held, ClaimedAt: at, ExpiresAt: at.Add(time.Millisecond)},
		{ID: 8, Coupon: "spring", User: "zoë", From: Confirmed, Status: Cancelled, Reason: "by_shop", ClaimedAt: at, OrderRef: "o-1"},
	}
	if got := unpack(goldenChanges); !slices.Equal(got, want) {
		t.Errorf("they are read as %+v", got)
	}
	if got := string(packChanges(want)); got != goldenChanges {
		t.Errorf("they are written as %q", got)
	}
}

func TestStatusesKeepTheirBytes(t *testing.T) {
	const at = 10 // after the id, an empty coupon and an empty user
	for want, status := range []Status{"pending", "held", "confirmed", "redeemed", "rejected", "expired", "cancelled"} {
		if got := packChanges([]ClaimChange{{From: status}})[at]; int(got) != want {
			t.Errorf("%s is %d, and was released as %d", status, got, want)
		}
	}
}

func FuzzChanges(f *testing.F) {
	f.Add(goldenChanges)
	f.Fuzz(func(t *testing.T, payload string) {
		changes := unpack(payload)
		if again := unpack(string(packChanges(changes))); !slices.Equal(again, changes) {
			t.Errorf("%+v came back as %+v", changes, again)
		}
	})
}

package notify

import (
	"slices"
	"strings"
	"testing"
	"time"

	"doorbuster/internal/ledger/feed"
)

// goldenNotice is format 1, as docs/contributing/formats.md specifies it. Never edit it.
const goldenNotice = "\x00\x00\x00\x00\x00\x00\x00\x05" + "\x04zoë" + "\x0dclaim.expired" + "\x06spring" +
	"\x00\x00\x00\x00\x00\x00\x00\x07" + "\x00\x00\x00\x05Sorry" + "\x00\x06\x60\x00\x00\x00\x00\x01"

func unpack(payload string) []Notice {
	return slices.Collect(noticesIn(feed.Row{Topic: "notices", Payload: []byte(payload)}))
}

func TestGoldenNotice(t *testing.T) {
	want := Notice{
		ID: 5, User: "zoë", Kind: "claim.expired", Coupon: "spring", Claim: 7, Text: "Sorry",
		CreatedAt: time.UnixMicro(0x0006_6000_0000_0001).UTC(),
	}
	if got := unpack(goldenNotice + goldenNotice); !slices.Equal(got, []Notice{want, want}) {
		t.Errorf("it is read as %+v", got)
	}
	if got := string(pack([]Notice{want})); got != goldenNotice {
		t.Errorf("it is written as %q", got)
	}
}

func FuzzNotices(f *testing.F) {
	f.Add(goldenNotice + goldenNotice)
	f.Fuzz(func(t *testing.T, payload string) {
		if written := string(pack(unpack(payload))); !strings.HasPrefix(payload, written) {
			t.Errorf("%q came back as %q", payload, written)
		}
	})
}

package ratelimit

import (
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/kelseyhightower/envconfig"
)

func TestRateReadsWhatItWrites(t *testing.T) {
	for text, want := range map[string]Rate{
		"20/s":   {20, time.Second},
		"100/m":  {100, time.Minute},
		"5/h":    {5, time.Hour},
		"10/15m": {10, 15 * time.Minute},
		"off":    {},
	} {
		for _, form := range []string{text, want.String()} {
			got := Rate{1, time.Second}
			if err := got.UnmarshalText([]byte(form)); err != nil || got != want {
				t.Errorf("%q reads as %v, %v; want %v", form, got, err, want)
			}
		}
	}
}

func TestBadRateIsRefusedWithItsCause(t *testing.T) {
	for text, want := range map[string]string{
		"":           "like 20/s",
		"20":         "like 20/s",
		"20/d":       "like 20/s",
		"1.5/s":      "like 20/s",
		"0/s":        "write off",
		"-1/s":       "count",
		"10000001/s": "count",
		"5/10ms":     "period",
		"5/-1s":      "period",
		"5/25h":      "period",
	} {
		if err := new(Rate).UnmarshalText([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want an error with %q", text, err, want)
		}
	}
}

func TestRateIsASetting(t *testing.T) {
	t.Setenv("LIMITS_USER", "7/m")
	var settings struct {
		User    Rate `default:"20/s"`
		Address Rate `default:"100/s"`
	}
	if err := envconfig.Process("limits", &settings); err != nil {
		t.Fatal(err)
	}
	if settings.User != (Rate{7, time.Minute}) || settings.Address != (Rate{100, time.Second}) {
		t.Errorf("got %+v", settings)
	}
}

func TestAddressKeyIsOnePerSubscriber(t *testing.T) {
	for addr, want := range map[string]string{
		"192.0.2.7":            "192.0.2.7",
		"::ffff:192.0.2.7":     "192.0.2.7",
		"2001:db8:0:1::1":      "2001:db8:0:1::/64",
		"2001:db8:0:1:ffff::2": "2001:db8:0:1::/64",
		"2001:db8:0:2::1":      "2001:db8:0:2::/64",
		"fe80::1%eth0":         "fe80::/64",
	} {
		if got := AddressKey(netip.MustParseAddr(addr)); got != want {
			t.Errorf("%s has key %s, want %s", addr, got, want)
		}
	}
}

package webhook

import (
	"context"
	"errors"
	"net/netip"
	"strings"
	"testing"

	"doorbuster/internal/kit/problem"
)

// Nothing here opens a socket or asks a name server: both checks only judge text.

var addresses = map[string]bool{ // whether each is public
	"203.0.113.7": true, "172.32.0.1": true, "100.128.0.1": true, "2001:db8::7": true,
	"::ffff:203.0.113.7": true, "64:ff9b::203.0.113.7": true,

	"127.0.0.1": false, "127.9.9.9": false, "0.0.0.0": false, "0.1.2.3": false, "10.1.2.3": false, "172.16.0.1": false,
	"192.168.1.1": false, "169.254.1.1": false, "100.64.0.1": false, "192.0.0.9": false, "198.18.0.1": false,
	"224.0.0.1": false, "240.0.0.1": false, "255.255.255.255": false,
	"::": false, "::1": false, "fe80::1": false, "fec0::1": false, "fd00::1": false, "ff02::1": false,
	"::ffff:10.1.2.3": false, "::10.1.2.3": false, "64:ff9b::10.1.2.3": false, "2002:a01:203::": false, "2001::1": false,
}

func lookup(_ context.Context, _, host string) ([]netip.Addr, error) {
	outside, inside := netip.MustParseAddr("203.0.113.7"), netip.MustParseAddr("10.1.2.3")
	switch host {
	case "shop.example":
		return []netip.Addr{outside}, nil
	case "both.example":
		return []netip.Addr{outside, inside}, nil
	}
	return nil, errors.New("no such host")
}

func TestOnlyPublicAddressesPassUnlessAllowed(t *testing.T) {
	for text, isPublic := range addresses {
		address := netip.AddrPortFrom(netip.MustParseAddr(text), 443).String()
		for _, allow := range []bool{false, true} {
			targets := Targets{AllowPrivate: allow, Lookup: lookup}
			atDial, atRegistration := targets.checkDial("tcp", address, nil), targets.checkURL(t.Context(), "https://"+address+"/hooks")
			if want := isPublic || allow; (atDial == nil) != want || (atRegistration == nil) != want {
				t.Errorf("%s, with private ones allowed: %t: got %v and %v", text, allow, atDial, atRegistration)
			}
		}
	}
}

func TestURLsAreJudgedByFormAndByWhereTheirNameLeads(t *testing.T) {
	for url, passes := range map[string]bool{
		"https://shop.example/hooks": true, "http://name:word@shop.example:8080/?a=b": true, "https://later.example": true,

		"https://both.example": false, "http://LOCALHOST.:80": false, "http://app.localhost": false, "http://[fe80::1%25eth0]/": false,
		"http://127.1": false, "http://2130706433": false, "http://0x7f000001": false, "http://shop.example@10.1.2.3/": false,
		"": false, "shop.example/hooks": false, "ftp://shop.example": false, "https://:443": false, "https://shop.example:70000": false,
		"https://shop.example/\x00": false, "https://shop.example/" + strings.Repeat("a", maxURL): false,
	} {
		err := Targets{Lookup: lookup}.checkURL(t.Context(), url)
		if passes && err != nil || !passes && problem.ReasonOf(err) != problem.Invalid {
			t.Errorf("%.60q: got %v", url, err)
		}
	}
}

package webhook

import (
	"context"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"doorbuster/internal/kit/problem"
)

const (
	maxURL        = 2000
	lookupTimeout = 2 * time.Second
)

var errPrivate = problem.New(problem.Invalid,
	"{url} leads to a private, loopback or link-local address; set DOORBUSTER_WEBHOOK_ALLOW_PRIVATE on the API and the worker to allow that").Coded("private_address", "url")

// Targets decides where deliveries may go. Without it, whoever can register a
// webhook could have the worker call anything on its own network.
type Targets struct {
	AllowPrivate bool
	// Lookup resolves a name at registration, as net.Resolver's LookupNetIP does.
	Lookup func(ctx context.Context, network, host string) ([]netip.Addr, error)
}

// checkURL tells the owner early of what checkDial would refuse. A name that does
// not resolve passes, since it may be set up later.
func (t Targets) checkURL(ctx context.Context, text string) error {
	u, err := url.Parse(text)
	if err != nil || len(text) > maxURL || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || !validPort(u.Port()) {
		return problem.New(problem.Invalid, "{url} must be like https://shop.example/hooks, and at most %d bytes", maxURL)
	}
	if !t.AllowPrivate && t.leadsInside(ctx, u.Hostname()) {
		return errPrivate
	}
	return nil
}

func validPort(text string) bool {
	port, err := strconv.ParseUint(text, 10, 16)
	return text == "" || err == nil && port > 0
}

func (t Targets) leadsInside(ctx context.Context, host string) bool {
	if addr, err := netip.ParseAddr(host); err == nil {
		return !public(addr)
	}
	// No public name ends in a number, and some resolvers read 127.1 or 0x7f000001 as an address.
	name := strings.TrimSuffix(strings.ToLower(host), ".")
	if last := name[strings.LastIndexByte(name, '.')+1:]; last == "localhost" || strings.IndexAny(last, "0123456789") == 0 {
		return true
	}
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	addrs, _ := t.Lookup(ctx, "ip", host)
	return slices.ContainsFunc(addrs, func(addr netip.Addr) bool { return !public(addr) })
}

// checkDial is a net.Dialer's Control. It sees the address that is really about
// to be dialled, so a name that has been pointed elsewhere since gains nothing.
func (t Targets) checkDial(_, address string, _ syscall.RawConn) error {
	if to, err := netip.ParseAddrPort(address); !t.AllowPrivate && (err != nil || !public(to.Addr())) {
		return errPrivate
	}
	return nil
}

var (
	globalIPv6 = netip.MustParsePrefix("2000::/3")
	nat64      = netip.MustParsePrefix("64:ff9b::/96")
	// special ranges are not on the Internet, though netip counts them as global.
	special = []netip.Prefix{
		netip.MustParsePrefix("0.0.0.0/8"),     // this network
		netip.MustParsePrefix("100.64.0.0/10"), // carriers' and clouds' own networks
		netip.MustParsePrefix("192.0.0.0/24"),  // protocol assignments
		netip.MustParsePrefix("198.18.0.0/15"), // benchmarking
		netip.MustParsePrefix("240.0.0.0/4"),   // reserved
		netip.MustParsePrefix("2001::/32"),     // Teredo, which wraps IPv4
		netip.MustParsePrefix("2002::/16"),     // 6to4, likewise
	}
)

// public reports whether addr is an ordinary address on the Internet.
func public(addr netip.Addr) bool {
	addr = addr.Unmap()
	if nat64.Contains(addr) {
		addr = netip.AddrFrom4([net.IPv4len]byte(addr.AsSlice()[net.IPv6len-net.IPv4len:]))
	}
	return addr.IsGlobalUnicast() && !addr.IsPrivate() && (addr.Is4() || globalIPv6.Contains(addr)) &&
		!slices.ContainsFunc(special, func(p netip.Prefix) bool { return p.Contains(addr) })
}

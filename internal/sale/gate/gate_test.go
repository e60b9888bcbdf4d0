package gate

import (
	"context"
	"errors"
	"net/netip"
	"testing"

	"doorbuster/internal/stock"
)

var (
	errDown     = errors.New("the server is down")
	errOutsider = errors.New("not in the audience")
	home        = netip.MustParseAddr("192.0.2.1")
)

func attempt(rules stock.Rules, v Visitor) Attempt {
	return Attempt{Visitor: v, Claim: 7, Offer: &stock.Offer{Coupon: "spring", Terms: stock.Terms{Rules: rules}}}
}

// answering returns a cap that gives these answers in turn.
func answering(rooms ...stock.Room) rule {
	return addressRule(func(context.Context, string, stock.Place, []int64, int) (stock.Room, error) {
		if len(rooms) == 0 {
			return 0, errDown
		}
		room := rooms[0]
		rooms = rooms[1:]
		return room, nil
	})
}

func TestRules(t *testing.T) {
	balance := func(points int64, err error) rule {
		return pointsRule(func(context.Context, string) (int64, error) { return points, err })
	}
	nobody := audienceRule(func(context.Context, *stock.Audience, map[string]int64, string) error { return errOutsider }, nil)
	viaService, costly, capped := stock.Rules{ClaimVia: stock.ViaService}, stock.Rules{PointsCost: 10}, stock.Rules{PerIPLimit: new(1)}
	for _, c := range []struct {
		name    string
		rule    rule
		rules   stock.Rules
		visitor Visitor
		want    error
	}{
		{"a shopper at an open door", serviceRule, stock.Rules{ClaimVia: stock.ViaAny}, Visitor{}, nil},
		{"a shopper at the backend's door", serviceRule, viaService, Visitor{}, errServiceOnly},
		{"the backend at its door", serviceRule, viaService, Visitor{Service: true}, nil},
		{"no audience", nobody, stock.Rules{}, Visitor{}, nil},
		{"an outsider", nobody, stock.Rules{Audience: &stock.Audience{}}, Visitor{}, errOutsider},
		{"no price", balance(-1, nil), stock.Rules{}, Visitor{}, nil},
		{"just enough points", balance(10, nil), costly, Visitor{}, nil},
		{"too few points", balance(9, nil), costly, Visitor{}, ErrNoPoints},
		{"an unknown balance", balance(0, errDown), costly, Visitor{}, nil},
		{"no cap", answering(), stock.Rules{}, Visitor{Address: home}, nil},
		{"no address", answering(), capped, Visitor{Service: true}, errNoAddress},
		{"a proxy's address", answering(), capped, Visitor{Address: home, Proxied: true}, errProxied},
		{"room", answering(stock.Reserved), capped, Visitor{Address: home}, nil},
		{"room once others have lost", answering(stock.Undecided, stock.Reserved), capped, Visitor{Address: home}, nil},
		{"no room once others have won", answering(stock.Undecided, stock.NoRoom), capped, Visitor{Address: home}, ErrCapReached},
		{"an unknown count", answering(), capped, Visitor{Address: home}, errDown},
	} {
		if got := c.rule(t.Context(), attempt(c.rules, c.visitor)); !errors.Is(got, c.want) {
			t.Errorf("%s: got %v, want %v", c.name, got, c.want)
		}
	}
}

func TestOnlyAnAdmittedAttemptHasAPlace(t *testing.T) {
	rules := stock.Rules{ClaimVia: stock.ViaService, PerIPLimit: new(1)}
	g := &Gate{rules: []rule{serviceRule, answering(stock.Reserved)}}
	if pass := g.Admit(t.Context(), attempt(rules, Visitor{Address: home})); !errors.Is(pass.Refusal, errServiceOnly) || pass.Address() != 0 {
		t.Errorf("a shopper got %+v", pass)
	}
	if pass := g.Admit(t.Context(), attempt(rules, Visitor{Address: home, Service: true})); pass.Refusal != nil || pass.Address() == 0 {
		t.Errorf("the backend got %+v", pass)
	}
}

package stock

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"doorbuster/internal/store"
)

// A permission can be taken away in the middle of a sale.
func TestClaimIsWholeOrNothingWhicheverPermissionIsMissing(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	ctx := t.Context()
	for i, lack := range []string{"resetchannels", "-publish", "-rpush", "-hset", "-hmget", "-mset", "-zremrangebyrank", "-set"} {
		coupon := fmt.Sprint("c", i)
		offer, shard := s.open(coupon, 1, Span{0, 5}), Shard{Coupon: coupon}
		s.must(s.server.Client.Del(ctx, shard.Lane().Queue()).Err()) // so that the script has a hint to publish

		c := newCaller(s.userWithout(coupon, lack), coupon)
		s.load(c, ask(offer, "ann"))
		err := c.call()
		var made int64
		if i < 2 { // a lost hint does no harm
			made = 1
		}
		items, state := s.server.Client.LLen(ctx, shard.Lane().Queue()).Val(), s.state(coupon)
		s.claim(offer, "bob")
		next := slices.Max(s.units(coupon))
		if (err == nil) != (made == 1) || items != made || state.Queued != made || state.Claimed != made || next != made {
			t.Errorf("%s: %v left %d items and %+v, and the next unit is %d", lack, err, items, state, next)
		}
	}
}

func TestScriptsLeaveTheLanesOfAnotherInstallationAlone(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	ctx, shard := t.Context(), Shard{Coupon: "spring"}
	s.server.Client.Installation = "production"
	offer := s.open("spring", 1, Span{0, 5}) // takes the lane, as it would after a wipe
	s.claim(offer, "ann")
	staging, err := s.server.Client.Dedicated()
	s.must(err)
	defer staging.Close()
	staging.Installation = "staging"

	c := newCaller(staging, "spring")
	s.load(c, ask(offer, "bob"))
	_, drain := NewQueues(staging).Read(ctx, shard.Lane())
	for what, err := range map[string]error{
		"claim": c.call(), "drain": drain,
		"reconcile": NewShards(staging).NewRebuild().Close(ctx, []Shard{shard}),
		"op":        NewShards(staging).Apply(ctx, shard, 1, 4, Op{Kind: OpSoldOut}),
	} {
		if err == nil || !strings.Contains(err.Error(), "FOREIGN") {
			t.Errorf("%s gave %v", what, err)
		}
	}
	if state := s.state("spring"); !state.Open() || state.Available != 4 || state.SoldOut {
		t.Errorf("the shard is %+v", state)
	}
}

func TestSaleGoesOnWithINFODenied(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	hosted := s.userWithout("hosted", "-info")
	s.use(hosted, roomyQueue)
	if fitness, err := Probe(t.Context(), hosted); err != nil || fitness != (Fitness{Publishes: true}) {
		t.Errorf("the probe found %+v: %v", fitness, err)
	}
	if fitness, err := Probe(t.Context(), s.server.Client); err != nil || !fitness.Identifies {
		t.Errorf("with INFO the probe found %+v: %v", fitness, err)
	}

	offer := s.open("spring", 1, Span{0, 3})
	sent, err := s.shards.Release(t.Context(), Shard{Coupon: "spring"}, s.state("spring"), 1, 1)
	s.must(err)
	got := outcomes(s.claim(offer, "ann"), s.claim(offer, "ann"), s.claim(offer, "bob"), s.claim(offer, "cy"))
	if state := s.state("spring"); sent != 1 || got != "WHWS" || !state.Open() {
		t.Errorf("released %d and answered %s, in state %+v", sent, got, state)
	}
}

func TestProcessesWithAndWithoutINFOAcceptEachOthersShards(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	clients := []*store.Redis{s.server.Client, s.userWithout("hosted", "-info")}
	for i, builder := range clients {
		s.use(builder, roomyQueue)
		offer := s.open(fmt.Sprint("c", i), 1, Span{0, 3})
		s.use(clients[1-i], roomyQueue)
		s.apply(offer.Coupon, Op{Kind: OpRestock})
		if a, state := s.claim(offer, "ann"), s.state(offer.Coupon); a.Outcome != Won || !state.Open() {
			t.Errorf("builder %d: answered %+v in state %+v", i, a, state)
		}
	}
}

func TestClaimWorksOnAServerWithoutACLChecks(t *testing.T) {
	t.Parallel()
	const lesserLibrary = `local redis = (function() local less = {} for name, f in pairs(redis) do less[name] = f end ` +
		`less.acl_check_cmd = nil return less end)() `
	s := newShop(t)
	c := newCaller(s.server.Client, "spring")
	waiting := s.load(c, ask(s.open("spring", 1, Span{0, 1}), "ann"))
	command := c.command()
	command[0], command[1] = "eval", strings.Replace(claimSource, "\n", "\n"+lesserLibrary, 1)
	reply, err := c.send(t.Context(), command)
	s.must(err)
	s.must(c.read(reply))
	if units := s.units("spring"); waiting[0].answer.Outcome != Won || len(units) != 1 {
		t.Errorf("answered %+v, and queued %v", waiting[0].answer, units)
	}
}

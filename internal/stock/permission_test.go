package stock

import (
	"fmt"
	"strings"
	"testing"

	"doorbuster/internal/store"
)

// A permission can be taken away in the middle of a sale.
func TestClaimIsWholeOrNothingWhicheverPermissionIsMissing(t *testing.T) {
	t.Parallel()
	s := newShop(t, BatcherConfig{})
	ctx := t.Context()
	for i, lack := range []string{"resetchannels", "-publish", "-rpush", "-hset", "-hmget", "-zadd", "-zremrangebyrank", "-set"} {
		coupon := fmt.Sprint("c", i)
		offer, shard := s.open(coupon, 1, Span{0, 5}), Shard{Coupon: coupon}
		s.must(s.server.Client.Do(ctx, "acl", "setuser", coupon, "on", ">pw", "~*", "&*", "+@all", lack).Err())
		limited, err := store.OpenRedis(store.RedisConfig{URL: strings.Replace(s.server.URL, "//", "//"+coupon+":pw@", 1)})
		s.must(err)
		defer limited.Close()
		s.must(s.server.Client.Del(ctx, shard.Lane().Queue()).Err()) // so that the script has a hint to publish

		c := newCaller(limited, coupon)
		c.add(&waiter{Request: Request{Offer: offer, User: "ann", ID: 1}, shard: &offer.shards[0]})
		err = c.call()
		var made int64
		if i < 2 { // a lost hint does no harm
			made = 1
		}
		entries, state := s.server.Client.LLen(ctx, shard.Lane().Queue()).Val(), s.state(coupon)
		next := s.claim(offer, "bob").Holder.Unit
		if (err == nil) != (made == 1) || entries != made || state.Queued != made || state.Claimed != made || next != made {
			t.Errorf("%s: %v left %d entries and %+v, and the next unit is %d", lack, err, entries, state, next)
		}
	}
}

func TestScriptsLeaveTheLanesOfAnotherInstallationAlone(t *testing.T) {
	t.Parallel()
	s := newShop(t, BatcherConfig{})
	ctx, shard := t.Context(), Shard{Coupon: "spring"}
	s.server.Client.Installation = "production"
	offer := s.open("spring", 1, Span{0, 5}) // takes the lane, as it would after a wipe
	s.claim(offer, "ann")
	staging, err := s.server.Client.Dedicated()
	s.must(err)
	defer staging.Close()
	staging.Installation = "staging"

	c := newCaller(staging, "spring")
	c.add(&waiter{Request: Request{Offer: offer, User: "bob", ID: 9}, shard: &offer.shards[0]})
	_, drain := NewQueues(staging).Read(ctx, shard.Lane())
	for what, err := range map[string]error{
		"claim": c.call(), "drain": drain,
		"reconcile": NewShards(staging).NewRebuild().Close(ctx, []Shard{shard}),
		"op":        NewShards(staging).Apply(ctx, shard, 1, 4, Op{Kind: OpSoldOut}, nil),
	} {
		if err == nil || !strings.Contains(err.Error(), "FOREIGN") {
			t.Errorf("%s gave %v", what, err)
		}
	}
	if state := s.state("spring"); !state.Open() || state.Available != 4 || state.SoldOut {
		t.Errorf("the shard is %+v", state)
	}
}

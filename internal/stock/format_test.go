package stock

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"doorbuster/internal/testbed"
)

// The golden values in this file are format 3, as docs/contributing/formats.md specifies it.
// Stored data has them, so a change to one needs a new format and an upgrade.

var goldenTime = time.UnixMilli(0x01a3_0000_0001).UTC()

const (
	goldenMillis = "\x01\xa3\x00\x00\x00\x01"
	goldenShard  = "\x06spring" + "\x00" + "\x00\x00\x00\x01" // with its generation
	goldenSpan   = "\x00\x00\x00\x00\x01\x2c" + "\x00\x00\x00\x00\x00\x01"

	goldenClaims = "\x03c" + "\x00\x00\x00\x00\x00\x01" + goldenMillis + "\x00\x00\x00\x00\x00\x03" + goldenShard +
		"\x02" + "\x00\x00\x00\x03" + "\x00\x00\x00\x0a" + "\x00\x00\x00\x3c" + "\x00\x00\x0e\x10" + // limit, cap, price, hold, validity
		"\x00\x00\x00\x00\x00\x05" + "\x03\xbb\x2c\xc3\xd8\x00" + "\x00\x00\x00\x00\x00\x07" + "\x01" + "\x00\x01g" + // round, group
		"\x00\x18" + goldenSpan + "\x00\x00\x00\x00\x01\x90" + "\x00\x00\x00\x00\x00\x01" +
		"\x00" + "\x00\x00\x00\x00\x00\x00\x00\x01" + "\x01k" + "\x03ann" + "\x00\x00\x00\x00\x00\x00\x00\x09" + "\x00" +
		"\x06" + "\x00\x00\x00\x00\x00\x00\x00\x02" + "\x00" + "\x04zoë" + "\x00\x00\x00\x00\x00\x00\x00\x00" + "\x03o-1"
	goldenDigest = "0123456789abcdef"
	goldenOrder  = "\x03c" + "\x00\x00\x00\x00\x00\x01" + goldenMillis + "\x00\x00\x00\x00\x00\x03" + goldenShard +
		"\x02" + "\x00\x00\x00\x00" + "\x00\x00\x00\x00" + "\x00\x00\x00\x00" + "\x00\x00\x00\x00" +
		"\x00\x00\x00\x00\x00\x00" + "\x00\x00\x00\x00\x00\x00" + "\x00\x00\x00\x00\x00\x00" + "\x00" + "\x00\x00" +
		"\x00\x0c" + "\x00\x00\x00\x00\x01\x90" + "\x00\x00\x00\x00\x00\x02" +
		"\x80" + "\x00\x00\x00\x00\x00\x00\x00\x01" + "\x10" + goldenDigest + "\x00\x08" + "\x00\x00\x00\x00\x00\x00\x00\x02" +
		"\x03ann" + "\x00\x00\x00\x00\x00\x00\x00\x00" + "\x00"
	goldenRelease = "\x03r" + "\x00\x00\x00\x00\x00\x02" + goldenMillis + "\x00\x00\x00\x00\x00\x03" + goldenShard +
		"\x03" + "\x00\x00\x00\x01" + "\x00\x0c" + "\x00\x00\x00\x00\x01\x91" + "\x00\x00\x00\x00\x00\x04"
	goldenBarrier = "\x03b" + "\x00\x00\x00\x00\x00\x00" + goldenMillis + "\x00\x00\x00\x00\x00\x00" + "\x00" + "\x00" + "\x00\x00\x00\x00" +
		"\x05token" + "\x00\x00"

	goldenLiveClaim = goldenMillis + "\x00\x00\x00\x00\x01\x2c" + "\x00\x00\x00\x00\x00\x00\x00\x01" + "\x01k"

	goldenHead = "o" + "serverid" + "thetoken" + "\x00\x00\x00\x01" + "aversion" +
		"\x00\x00\x00\x00\x00\x06" + "\x00\x00\x00\x00\x00\x02" + "\x00\x00\x00\x00\x00\x05" + "\x00\x00\x00\x00\x00\x02" + // op, sequence, available, claimed
		"\x00\x00\x00\x00\x01\x95" + "\x00\x00\x00\x00\x00\x05" + "\x00\x00\x00\x01" + "\x00\x00\x00\x02" + "\x01" + "\x00"

	goldenTerms = `{"points_cost":10,"hold_seconds":60,"per_ip_limit":3,"max_rate":500,"claim_via":"service",` +
		`"audience":{"any_of":["a"],"all_of":["b"],"none_of":["c"]},"group":"g","valid_for_seconds":3600,"guests":false,"early_access":null,` +
		`"generation":1,"shards":1,"paused":false,"starts_at":1000,"ends_at":4102444800000,"limit":2,"allocation":"first_come","entrants_wait":false,` +
		`"rounds":{"at":["00:00"],"time_zone":"UTC","units":9,"since":4102444800000,"earlier":{"start":5,"next":0,"allowance":7,"limit":1}},` +
		`"sell_by":4102444800000,"list_versions":{"a":1800000000000001}}`
)

var goldenItems = []Item{
	{
		Raw: goldenClaims, Kind: Claims, Sequence: 1, At: goldenTime, Op: 3, Shard: Shard{"spring", 0}, Generation: 1,
		Spans: []Span{{300, 1}, {400, 1}},
		Conditions: Conditions{
			Limit: 2, PerIPLimit: 3, PointsCost: 10, HoldSeconds: 60, ValidForSeconds: 3600, Round: Round{5, 4102444800000, 7, 1}, Group: "g",
		},
		Claims: []QueuedClaim{
			{Ticket{ID: 1, Key: "k", User: "ann", Address: 9}, 300, 0},
			{Ticket{Flags: Granted | Paid, ID: 2, User: "zoë", Order: "o-1"}, 400, 0},
		},
	},
	{
		Raw: goldenRelease, Kind: Release, Sequence: 2, At: goldenTime, Op: 3, Shard: Shard{"spring", 0}, Generation: 1,
		Spans: []Span{{401, 4}}, Receiver: 3, Number: 1,
	},
	{
		Raw: goldenOrder, Kind: Claims, Sequence: 1, At: goldenTime, Op: 3, Shard: Shard{"spring", 0}, Generation: 1,
		Spans: []Span{{400, 2}}, Conditions: Conditions{Limit: 2},
		Claims: []QueuedClaim{
			{Ticket{ID: 1, Key: goldenDigest + "\x00\x02", User: "ann"}, 400, 1},
			{Ticket{ID: 2, Key: goldenDigest + "\x01\x02", User: "ann"}, 401, 1},
		},
	},
	{Raw: goldenBarrier, Kind: Barrier, At: goldenTime, Token: "token"},
}

var goldenOps = map[string]Op{
	`{"kind":"add","spans":[{"first":3,"count":2}]}`:                                       {Kind: OpAdd, Spans: []Span{{3, 2}}},
	`{"kind":"remove","spans":[{"first":3,"count":2}]}`:                                    {Kind: OpRemove, Spans: []Span{{3, 2}}},
	`{"kind":"free","frees":[{"user":"ann","id":7}]}`:                                      {Kind: OpFree, Frees: []Freed{{"ann", 7}}},
	`{"kind":"adopt","user":"ann","holders":"AaMAAAABAAAAAAAAAAAAAAAAAAEBaw==","count":1}`: Adoption("ann", []LiveClaim{{goldenTime, 1, "k", 0}}),
	`{"kind":"keep","places":[{"address":9,"claim":7}]}`:                                   {Kind: OpKeep, Places: []Place{{9, 7}}},
	`{"kind":"drop","places":[{"address":9,"claim":7}]}`:                                   {Kind: OpDrop, Places: []Place{{9, 7}}},
	`{"kind":"open"}`:     {Kind: OpOpen},
	`{"kind":"arrive"}`:   {Kind: OpArrive},
	`{"kind":"sold_out"}`: {Kind: OpSoldOut},
	`{"kind":"restock"}`:  {Kind: OpRestock},
}

func TestGoldenItems(t *testing.T) {
	for _, want := range goldenItems {
		got, err := ParseItem(want.Raw)
		if err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v, want %+v: %v", got, want, err)
		}
		if written := want.Encode(); written != want.Raw {
			t.Errorf("got  %q\nwant %q", written, want.Raw)
		}
	}
}

func TestDamagedItemsAreUnreadable(t *testing.T) {
	damaged := []string{
		"\x01" + goldenClaims[1:], "\x02" + goldenClaims[1:], "\x03C" + goldenClaims[2:],
		strings.Replace(goldenClaims, "ann", "a\x00n", 1), strings.Replace(goldenClaims, "o-1", "o\xff1", 1),
		strings.Replace(goldenClaims, "spring", "spri\xffg", 1), strings.Replace(goldenBarrier, "token", "to\x00en", 1),
		strings.Replace(goldenClaims, goldenSpan, goldenSpan[:6]+"\xff\xff\xff\xff\xff\xff", 1),
	}
	for _, e := range goldenItems {
		damaged = append(damaged, e.Raw+"\x00")
		for end := range len(e.Raw) {
			damaged = append(damaged, e.Raw[:end])
		}
	}
	for _, raw := range damaged {
		if e, err := ParseItem(raw); err == nil || !reflect.DeepEqual(e, Item{Raw: raw}) {
			t.Errorf("%q is read as %+v: %v", raw, e, err)
		}
	}
}

func TestGoldenLiveClaim(t *testing.T) {
	want := LiveClaim{ClaimedAt: goldenTime, ID: 1, Key: "k", Unit: 300}
	got, err := ParseLiveClaims(goldenLiveClaim + goldenLiveClaim)
	if err != nil || !slices.Equal(got, []LiveClaim{want, want}) {
		t.Errorf("got %+v: %v", got, err)
	}
	if written := string(packLiveClaims([]LiveClaim{want})); written != goldenLiveClaim {
		t.Errorf("it is written as %q", written)
	}
}

func TestGoldenHead(t *testing.T) {
	want := Head{Phase: Open, Generation: 1, Op: 6, Sequence: 2, Available: 5, Claimed: 2, Span: Span{405, 5}, Released: 1, Arrived: 2, SoldOut: true}
	if got := ParseHead(goldenHead); got != want {
		t.Errorf("it is read as %+v", got)
	}
	for _, damaged := range []string{"", goldenHead[:len(goldenHead)-1], goldenHead + "\x00"} {
		if got := ParseHead(damaged); got != (Head{}) {
			t.Errorf("%q is read as %+v", damaged, got)
		}
	}
}

func TestGoldenSpan(t *testing.T) {
	want := Span{300, 1}
	if got, ok := ParseSpan(goldenSpan); !ok || got != want || string(want.appendTo(nil)) != goldenSpan {
		t.Errorf("it is read as %+v, and written as %q", got, want.appendTo(nil))
	}
}

func TestGoldenOps(t *testing.T) {
	for golden, want := range goldenOps {
		var got Op
		if err := json.Unmarshal([]byte(golden), &got); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s is read as %+v: %v", golden, got, err)
		}
		if written, err := json.Marshal(want); err != nil || string(written) != golden {
			t.Errorf("%s is written as %s: %v", golden, written, err)
		}
	}
}

func termsOf(t *testing.T, stored string) (terms Terms) {
	t.Helper()
	if err := json.Unmarshal([]byte(stored), &terms); err != nil {
		t.Fatal(err)
	}
	return terms
}

func TestGoldenTerms(t *testing.T) {
	if written, err := json.Marshal(termsOf(t, goldenTerms)); err != nil || string(written) != goldenTerms {
		t.Errorf("they are written as %s: %v", written, err)
	}
}

// Stored keys are compared with those of later requests.
func TestGoldenKeys(t *testing.T) {
	const golden = "\xca\x97\x81\x12\xca\x1b\xbd\xca\xfa\xc2\x31\xb3\x9a\x23\xdc\x4d"
	if DigestKey("a") != golden || DigestKey("") != "" || OrderKey("a") != DigestKey("\x00a") {
		t.Errorf("the keys are %q, %q and %q", DigestKey("a"), DigestKey(""), OrderKey("a"))
	}
}

func TestScriptsWriteTheGoldenBytes(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	ctx, rdb, shard := t.Context(), s.server.Client, Shard{Coupon: "spring"}
	offer := s.openWith("spring", termsOf(t, goldenTerms), Span{400, 10}, Span{300, 1})
	if members, err := rdb.Do(ctx, "zrange", shard.Stock(), 300, 300, "byscore").StringSlice(); !slices.Equal(members, []string{goldenSpan}) {
		t.Errorf("the stock starts with %q: %v", members, err)
	}

	claims := goldenItems[0].Claims
	s.call(newCaller(rdb, "spring"), Request{Ticket: claims[0].Ticket, Offer: offer}, Request{Ticket: claims[1].Ticket, Offer: offer})
	_, err := s.shards.Release(ctx, shard, s.state("spring"), 3, 4)
	s.must(err)
	for _, kind := range []OpKind{OpArrive, OpArrive, OpSoldOut} {
		s.apply("spring", Op{Kind: kind})
	}

	queue := s.server.LRange(ctx, shard.Lane().Queue(), 0, -1).Val()
	for _, c := range []struct {
		written, golden string
		varying         [][2]int // the bytes of times, ids and digests
	}{
		{queue[0], goldenClaims, [][2]int{{8, 14}}},
		{queue[1], goldenRelease, [][2]int{{8, 14}}},
		{rdb.HGet(ctx, shard.Holders(), "ann").Val(), goldenLiveClaim, [][2]int{{0, 6}}},
		{rdb.Get(ctx, shard.terms()).Val(), "aversion" + goldenTerms, [][2]int{{0, 8}}},
		{rdb.Get(ctx, shard.Head()).Val(), goldenHead, [][2]int{{1, 17}, {21, 29}}},
	} {
		got := []byte(c.written)
		for _, part := range c.varying {
			copy(got[part[0]:], c.golden[part[0]:part[1]])
		}
		if string(got) != c.golden {
			t.Errorf("got  %q\nwant %q", got, c.golden)
		}
	}
}

// Lua's numbers are floats, and its struct library has 32-bit habits on some builds.
func TestScriptsKeepTheLargestNumbers(t *testing.T) {
	t.Parallel()
	const first, id = 1<<47 + 1, 1<<63 - 1
	s := newShop(t)
	offer := s.open("large", 1, Span{first, 1 << 40})
	s.send(offer, Ticket{ID: id, User: "ann"})
	again, state := s.claim(offer, "ann"), s.state("large")
	if units := s.units("large"); again.LiveClaim.ID != id || !slices.Equal(units, []int64{first}) || state.Span != (Span{first + 1, 1<<40 - 1}) {
		t.Errorf("answered %+v and queued %v, in state %+v", again, units, state)
	}
}

func FuzzItem(f *testing.F) {
	for _, e := range goldenItems {
		f.Add(e.Raw)
	}
	f.Fuzz(func(t *testing.T, raw string) {
		e, err := ParseItem(raw)
		if err != nil && !reflect.DeepEqual(e, Item{Raw: raw}) {
			t.Errorf("an unreadable item gave %+v", e)
		}
		if err == nil && e.Encode() != raw {
			t.Errorf("%q came back as %q", raw, e.Encode())
		}
		for _, c := range e.Claims {
			if !storable(e.Shard.Coupon) || !storable(c.User) || !storable(c.Order) || c.Unit < 0 {
				t.Errorf("PostgreSQL would refuse %+v", e)
			}
		}
	})
}

func FuzzLiveClaims(f *testing.F) {
	f.Add(goldenLiveClaim + goldenLiveClaim)
	f.Add(goldenLiveClaim[:15])
	f.Fuzz(func(t *testing.T, value string) {
		if holders, err := ParseLiveClaims(value); err == nil && string(packLiveClaims(holders)) != value {
			t.Errorf("%q came back as %q", value, packLiveClaims(holders))
		}
	})
}

func FuzzHead(f *testing.F) {
	f.Add(goldenHead)
	f.Add(goldenHead[1:])
	f.Fuzz(func(t *testing.T, packed string) {
		if head := ParseHead(packed); len(packed) != len(goldenHead) && head != (Head{}) || head.Available < 0 {
			t.Errorf("%q is read as %+v", packed, head)
		}
	})
}

func FuzzSpan(f *testing.F) {
	f.Add(goldenSpan)
	f.Add(strings.Repeat("\x00", len(goldenSpan)))
	f.Fuzz(func(t *testing.T, member string) {
		if span, ok := ParseSpan(member); ok && (string(span.appendTo(nil)) != member || span.Last() < span.First) {
			t.Errorf("%q is read as %+v", member, span)
		}
	})
}

// FuzzOp sends whatever can be read as an op to a real shard, twice, as two appliers would.
// The shard counts the op if and only if it has taken it, and the second send changes nothing.
func FuzzOp(f *testing.F) {
	for golden := range goldenOps {
		f.Add(golden)
	}
	f.Add(`{"kind":"terms","terms":` + goldenTerms + `}`)
	f.Add(`{"kind":"remove"}`)
	f.Add(`{"kind":"unheard of"}`)
	server := testbed.Redis(f)
	f.Fuzz(func(t *testing.T, stored string) {
		var op Op
		if json.Unmarshal([]byte(stored), &op) != nil {
			return
		}
		s, shard := shopOn(t, server), Shard{Coupon: "c"}
		s.send(s.open("c", 1, Span{0, 3}, Span{10, 3}), Ticket{ID: 7, User: "ann"})
		next := s.state("c").Op + 1

		err := s.shards.Apply(t.Context(), shard, 1, next, op)
		once := s.state("c").Head
		if counted := once.Op == next; counted != (err == nil) {
			t.Fatalf("op %d gave the error %v, and the shard is at op %d", next, err, once.Op)
		}
		if err != nil {
			return
		}
		s.must(s.shards.Apply(t.Context(), shard, 1, next, op))
		if twice := s.state("c").Head; twice != once {
			t.Errorf("a repeat has changed the shard\nfrom %+v\n  to %+v", once, twice)
		}
	})
}

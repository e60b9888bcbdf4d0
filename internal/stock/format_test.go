package stock

import (
	"encoding/json"
	"reflect"
	"slices"
	"testing"
	"time"
)

// The golden values in this file are format 1, as docs/formats.md specifies it.
// Released programs read and write them, so add to them and never edit them.

var goldenTime = time.UnixMilli(0x01a3_0000_0001).UTC()

const (
	goldenClaims = "\x01c" + "\x00\x00\x00\x00\x00\x01" + "\x01\xa3\x00\x00\x00\x01" + "\x06spring" + "\x00" + "\x00\x00\x00\x01" +
		"\x01" + "\x02" + "\x00\x00\x00\x00\x00\x0a" + "\x00\x00\x00\x3c" +
		"\x00" + "\x00\x00\x00\x00\x01\x2c" + "\x03ann" + "\x01" + "\x00\x00\x00\x00\x00\x00\x00\x09" + "\x00\x00\x00\x00\x00\x00\x00\x01" + "\x01k" +
		"\x00" + "\x00\x00\x00\x00\x01\x2d" + "\x04zoë" + "\x01" + "\x00\x00\x00\x00\x00\x00\x00\x00" + "\x00\x00\x00\x00\x00\x00\x00\x02" + "\x00"
	goldenRelease = "\x01r" + "\x00\x00\x00\x00\x00\x02" + "\x01\xa3\x00\x00\x00\x01" + "\x06spring" + "\x00" + "\x00\x00\x00\x01" +
		"\x03" + "\x00\x00\x00\x00\x01\x2e" + "\x00\x00\x00\x00\x00\x02"
	goldenBarrier = "\x01b" + "\x00\x00\x00\x00\x00\x00" + "\x01\xa3\x00\x00\x00\x01" + "\x00" + "\x00" + "\x00\x00\x00\x00" + "\x05token"

	goldenHolder = "\x00" + "\x01" + "\x00\x00\x00\x00\x01\x2c" + "\x01\xa3\x00\x00\x00\x01" + "\x00\x00\x00\x00\x00\x00\x00\x01" + "\x01k" + "\x00\x03A-1"

	goldenRun        = "\x00\x00\x00\x00\x01\x2c" + "\x00\x00\x00\x00\x00\x02" + "\x00\x03A-1" + "\x00\x03ü2"
	goldenCountedRun = "\x00\x00\x00\x00\x01\x2c" + "\x00\x00\x00\x0f\x42\x40"

	goldenTerms = `{"generation":1,"shards":1,"paused":true,"starts_at":1000,"ends_at":2000,"limit":2,"counted":true,"confirmed":true,` +
		`"points_cost":10,"hold_seconds":60,"per_ip_limit":3,"max_rate":500,"service_only":true,"audience":{"any_of":["a"],"all_of":["b"],"none_of":["c"]}}`
	goldenPlainTerms = `{"generation":1,"shards":1,"limit":1}`
)

var goldenEntries = []Entry{
	{
		Raw: goldenClaims, Kind: Claims, Sequence: 1, At: goldenTime, Shard: Shard{"spring", 0}, Generation: 1,
		Shown: true, Limit: 2, PointsCost: 10, HoldSeconds: 60,
		Claims: []QueuedClaim{{ID: 1, Unit: 300, Address: 9, User: "ann", Key: "k"}, {ID: 2, Unit: 301, User: "zoë"}},
	},
	{Raw: goldenRelease, Kind: Release, Sequence: 2, At: goldenTime, Shard: Shard{"spring", 0}, Generation: 1, Receiver: 3, Spans: []Span{{302, 2}}},
	{Raw: goldenBarrier, Kind: Barrier, At: goldenTime, Token: "token"},
}

var goldenOps = map[string]Op{
	`{"kind":"terms","terms":` + goldenTerms + `}`:                  {Kind: OpTerms, Terms: json.RawMessage(goldenTerms)},
	`{"kind":"add","spans":[{"first":3,"count":2}],"counted":true}`: {Kind: OpAdd, Spans: []Span{{3, 2}}, Counted: true},
	`{"kind":"remove","spans":[{"first":3,"count":2}]}`:             {Kind: OpRemove, Spans: []Span{{3, 2}}},
	`{"kind":"free","frees":[{"user":"ann","id":7}]}`:               {Kind: OpFree, Frees: []Freed{{"ann", 7}}},
	`{"kind":"keep","places":[{"address":9,"claim":7}]}`:            {Kind: OpKeep, Places: []Place{{9, 7}}},
	`{"kind":"drop","places":[{"address":9,"claim":7}]}`:            {Kind: OpDrop, Places: []Place{{9, 7}}},
	`{"kind":"open"}`:     {Kind: OpOpen},
	`{"kind":"sold_out"}`: {Kind: OpSoldOut},
	`{"kind":"restock"}`:  {Kind: OpRestock},
}

func TestGoldenEntries(t *testing.T) {
	for _, want := range goldenEntries {
		got, err := ParseEntry(want.Raw)
		if err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v, want %+v: %v", got, want, err)
		}
	}
	if got := string(barrierEntry("token", goldenTime)); got != goldenBarrier {
		t.Errorf("a barrier is written as %q", got)
	}
}

func TestGoldenEntryWithConditions(t *testing.T) {
	const golden = "\x01C" + "\x00\x00\x00\x00\x00\x00" + "\x01\xa3\x00\x00\x00\x01" + "\x06spring\x00\x00\x00\x00\x01" +
		"\x00\x69" + `{"group":"g","valid_for_seconds":60,"round":{"start":1,"next":2,"allowance":3,"limit":1},"expiring":true}` +
		"\x00\x02" + "\x00\x00\x00\x00\x00\x00" + "\x00\x00\x00\x00" +
		"\x00" + "\x00\x00\x00\x00\x01\x2c" + "\x03ann" + "\x01" + "\x00\x00\x00\x00\x00\x00\x00\x00" + "\x00\x00\x00\x00\x00\x00\x00\x01" +
		"\x12" + "\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00o1"
	conditions := Conditions{Group: "g", ValidFor: 60, Round: Round{1, 2, 3, 1}, Expiring: true}
	claim := QueuedClaim{ID: 1, Unit: 300, User: "ann", Key: OrderKey("o1")}
	win := Win{QueuedClaim: claim, Shard: Shard{"spring", 0}, Generation: 1, Millis: goldenTime.UnixMilli(), Limit: 2, Conditions: &conditions}
	got, err := ParseEntry(golden)
	if err != nil || string(win.Entry()) != golden || got.Kind != Claims || got.Conditions != conditions || got.Claims[0] != claim {
		t.Errorf("it is read as %+v, and written as %q: %v", got, win.Entry(), err)
	}
}

func TestGoldenHolder(t *testing.T) {
	want := Holder{ID: 1, Unit: 300, Shown: true, ClaimedAt: goldenTime, Key: "k", Code: "A-1"}
	got, err := ParseHolders(goldenHolder + goldenHolder)
	if err != nil || !reflect.DeepEqual(got, []Holder{want, want}) {
		t.Errorf("got %+v: %v", got, err)
	}
	if written := string(want.appendTo(nil)); written != goldenHolder {
		t.Errorf("it is written as %q", written)
	}
}

func TestGoldenRuns(t *testing.T) {
	for golden, want := range map[string]Run{
		goldenRun:        {Span{300, 2}, []string{"A-1", "ü2"}},
		goldenCountedRun: {Span: Span{300, 1_000_000}},
	} {
		got, err := ParseRun(golden)
		if err != nil || !reflect.DeepEqual(got, want) || string(want.encode()) != golden {
			t.Errorf("%q is read as %+v and written as %q: %v", golden, got, want.encode(), err)
		}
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

// Format 1 encodes terms anew when it applies them. Other bytes for the same terms
// would give a coupon's shards two versions during an upgrade.
func TestGoldenTerms(t *testing.T) {
	for _, golden := range []string{goldenTerms, goldenPlainTerms} {
		offer, err := parseOffer("spring", golden, 0)
		if err != nil {
			t.Fatal(err)
		}
		if written := string(offer.Terms.Encode()); written != golden {
			t.Errorf("%s is written as %s", golden, written)
		}
	}
}

func TestGoldenTermsHaveEveryTermOfFormat1(t *testing.T) {
	terms, err := decodeTerms(goldenTerms)
	if err != nil || !slices.Equal(terms.InUse(), Format1Terms) {
		t.Errorf("they have %v: %v", terms.InUse(), err)
	}
}

func TestScriptsWriteTheGoldenBytes(t *testing.T) {
	t.Parallel()
	s := newShop(t, BatcherConfig{})
	ctx, shard := t.Context(), Shard{Coupon: "spring"}
	s.open("spring", 1)
	s.apply("spring", Op{Kind: OpTerms, Terms: json.RawMessage(`{"generation":1,"shards":1,"limit":2,"points_cost":10,"hold_seconds":60}`)})
	s.must(s.shards.Apply(ctx, shard, 1, 5, Op{Kind: OpAdd, Spans: []Span{{300, 4}}}, []string{"A-1", "ü2", "B", "C"}))
	offer, err := s.shards.Offer(ctx, "spring")
	s.must(err)

	s.call(newCaller(s.server.Client, "spring"), Request{Offer: offer, User: "ann", Key: "k", Address: 9}, Request{Offer: offer, User: "zoë"})
	_, err = s.shards.Release(ctx, shard, s.state("spring"), 3, 2)
	s.must(err)

	written := append(s.server.LRange(ctx, shard.Lane().Queue(), 0, -1).Val(), s.server.Client.HGet(ctx, shard.Holders(), "ann").Val())
	for i, golden := range []string{goldenClaims, goldenRelease, goldenHolder} {
		const from, to = 8, 14 // where all three have their time
		if got := written[i][:from] + golden[from:to] + written[i][to:]; got != golden {
			t.Errorf("got  %q\nwant %q", got, golden)
		}
	}
}

func TestTermsOfALaterReleaseReachTheShardUntouched(t *testing.T) {
	t.Parallel()
	const terms = `{"generation":1,"shards":1,"limit":1,"rule_to_come":{"units":5}}`
	s := newShop(t, BatcherConfig{})
	s.open("spring", 1)
	var op Op
	s.must(json.Unmarshal([]byte(`{"kind":"terms","terms":`+terms+`}`), &op))
	s.apply("spring", op)
	if got := s.state("spring").terms; got != terms {
		t.Errorf("the shard has %s", got)
	}
}

func FuzzEntry(f *testing.F) {
	for _, e := range goldenEntries {
		f.Add(e.Raw)
	}
	f.Fuzz(func(t *testing.T, raw string) {
		e, err := ParseEntry(raw)
		if err != nil && !reflect.DeepEqual(e, Entry{Raw: raw}) {
			t.Errorf("an unreadable entry gave %+v", e)
		}
		for _, c := range e.Claims {
			if !storable(e.Shard.Coupon) || !storable(c.User) || c.Unit < 0 {
				t.Errorf("PostgreSQL would refuse %+v", e)
			}
		}
	})
}

func FuzzHolders(f *testing.F) {
	f.Add(goldenHolder + goldenHolder)
	f.Fuzz(func(t *testing.T, value string) {
		holders, err := ParseHolders(value)
		if err != nil {
			return
		}
		var written []byte
		for _, h := range holders {
			written = h.appendTo(written)
		}
		again, err := ParseHolders(string(written))
		if err != nil || len(written) != len(value) || !reflect.DeepEqual(again, holders) {
			t.Errorf("%+v came back as %+v: %v", holders, again, err)
		}
	})
}

func FuzzRun(f *testing.F) {
	f.Add(goldenRun)
	f.Add(goldenCountedRun)
	f.Fuzz(func(t *testing.T, member string) {
		run, err := ParseRun(member)
		if err == nil && string(run.encode()) != member {
			t.Errorf("%q came back as %q", member, run.encode())
		}
	})
}

func FuzzOp(f *testing.F) {
	for golden := range goldenOps {
		f.Add(golden)
	}
	f.Add(`{"kind":"remove"}`)
	f.Add(`{"kind":"of a later release"}`)
	f.Fuzz(func(t *testing.T, stored string) {
		var op Op
		if json.Unmarshal([]byte(stored), &op) != nil {
			return
		}
		args, err := op.appendArgs(nil, nil)
		if err == nil && op.Kind == OpTerms && !reflect.DeepEqual(args[0], []byte(op.Terms)) {
			t.Errorf("the terms %s became %s", op.Terms, args[0])
		}
	})
}

package idgen

import (
	"math"
	"slices"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"doorbuster/internal/kit/problem"
	"doorbuster/internal/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

// startShuffled returns a generator whose blocks grow old only when age is called.
func startShuffled(t *testing.T, db *pgxpool.Pool) (s *Shuffled, age func()) {
	t.Helper()
	aged := make(chan time.Time)
	s, err := newShuffled(t.Context(), db, Claims, testbed.Logger(t), aged)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Close)
	return s, func() { aged <- time.Time{} }
}

func mustNext(t *testing.T, s *Shuffled) int64 {
	t.Helper()
	id, err := s.Next()
	if err != nil {
		t.Fatal(err)
	}
	return id
}

// spendBlock uses up the current block, without the time that dealing it takes.
func spendBlock(s *Shuffled) { s.current.Load().dealt.Store(blockSize) }

func TestSuffixSaysNothingOfItsNeighbours(t *testing.T) {
	t.Parallel()
	const deals = 20_000
	b, twin := newBlock(0), newBlock(0)
	var likeLast, likeTwin [suffixBits]int
	var last int64
	for range deals {
		id, _ := b.deal()
		other, _ := twin.deal()
		for bit := range suffixBits {
			likeLast[bit] += int(^(id ^ last) >> bit & 1)
			likeTwin[bit] += int(^(id ^ other) >> bit & 1)
		}
		last = id
	}
	for _, agreements := range slices.Concat(likeLast[:], likeTwin[:]) {
		if math.Abs(float64(agreements)/deals-0.5) > 0.05 { // 14 standard deviations
			t.Fatalf("bits agree with the last id's %v and another block's %v times in %d", likeLast, likeTwin, deals)
		}
	}
}

func TestPrefixMovesOnWithAgeAlone(t *testing.T) {
	t.Parallel()
	s, age := startShuffled(t, testbed.Postgres(t).Pool)
	first := mustNext(t, s)
	if first < shuffledFloor {
		t.Errorf("the first id, %d, is below the floor", first)
	}
	for step := int64(1); step <= 2*fullReserve; step++ {
		testbed.Eventually(t, "a refill", func() bool { return len(s.prefixes) > outageReserve })
		age()
		testbed.Eventually(t, "the next prefix", func() bool { return mustNext(t, s)/blockSize == first/blockSize+step })
	}
}

func TestReserveOutlastsAnOutageAndNoPrefixReturns(t *testing.T) {
	t.Parallel()
	server := testbed.PrivatePostgres(t)
	s, age := startShuffled(t, server.Pool)
	server.Kill()
	for range 2 * fullReserve { // a long quiet spell must not use the reserve up
		age()
	}

	var blocks, highest int64
	for {
		spendBlock(s)
		id, err := s.Next()
		if err != nil {
			if problem.ReasonOf(err) != problem.Unavailable {
				t.Fatalf("a spent reserve gave %v", err)
			}
			break
		}
		blocks, highest = blocks+1, id
	}
	if want := int64(peakRate * outageSeconds); blocks*blockSize < want {
		t.Errorf("the reserve held %d ids, want %d", blocks*blockSize, want)
	}

	server.Start()
	testbed.Eventually(t, "a refill", func() bool { return len(s.prefixes) > 0 })
	if id := mustNext(t, s); id/blockSize <= highest/blockSize {
		t.Errorf("after the crash came %d, whose prefix is no later than that of %d", id, highest)
	}
}

func TestReservationWaitsForTheDiskWhereOtherCommitsDoNot(t *testing.T) {
	t.Parallel()
	config := testbed.Postgres(t).Pool.Config()
	config.ConnConfig.RuntimeParams["synchronous_commit"] = "off"
	config.MaxConns = 1
	config.ConnConfig.AfterConnect, config.PrepareConn = nil, nil // as behind a pooler, nothing is set for the session
	db, err := pgxpool.NewWithConfig(t.Context(), config)
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	var during, after string
	if err := reserve(t.Context(), db, []any{&during}, `SELECT current_setting('synchronous_commit')`); err != nil {
		t.Fatal(err)
	}
	if err := db.QueryRow(t.Context(), `SHOW synchronous_commit`).Scan(&after); err != nil {
		t.Fatal(err)
	}
	if during != "on" || after != "off" {
		t.Errorf("synchronous_commit was %s during the reservation and %s after it", during, after)
	}
}

func TestNextAllocatesNothing(t *testing.T) { // not parallel: it counts the whole process's allocations
	s, _ := startShuffled(t, testbed.Postgres(t).Pool)
	if allocations := testing.AllocsPerRun(1000, func() { mustNext(t, s) }); allocations != 0 {
		t.Errorf("%v allocations for each id", allocations)
	}
}

func BenchmarkNext(b *testing.B) {
	s, err := NewShuffled(b.Context(), testbed.Postgres(b).Pool, Claims, testbed.Logger(b))
	if err != nil {
		b.Fatal(err)
	}
	defer s.Close()
	for b.Loop() {
		if _, err := s.Next(); err != nil {
			b.Fatal(err)
		}
	}
}

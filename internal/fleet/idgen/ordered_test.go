package idgen

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"doorbuster/internal/fleet"
	"doorbuster/internal/kit/problem"
	"doorbuster/internal/testbed"
)

func TestInstancesInterleaveByTheirSlots(t *testing.T) {
	t.Parallel()
	db := testbed.Postgres(t).Pool
	for _, step := range []struct {
		why  string
		slot fleet.Slot
		want []int64 // above the floor
	}{
		{"opens the first window", fleet.Slot{Number: 0, Stride: 3}, []int64{0, 3, 6}},
		{"shares it", fleet.Slot{Number: 2, Stride: 3}, []int64{2, 5, 8}},
		{"adopts its stride", fleet.Slot{Number: 1, Stride: 2}, []int64{1, 4, 7}},
		{"finds its slot taken", fleet.Slot{Number: 1, Stride: 2}, []int64{windowSize + 1, windowSize + 3}},
		{"is beyond the stride", fleet.Slot{Number: 2, Stride: 4}, []int64{2*windowSize + 2, 2*windowSize + 6}},
	} {
		ids, err := (&ordered{db: db, namespace: "orders"}).issue(t.Context(), step.slot, len(step.want), 0)
		for i := range ids {
			ids[i] -= orderedFloor
		}
		if err != nil || !slices.Equal(ids, step.want) {
			t.Errorf("the instance that %s got %v, %v; want %v", step.why, ids, err, step.want)
		}
	}
}

func TestSkipPastLandsOnTheFirstGreaterID(t *testing.T) {
	t.Parallel()
	for stride := int64(1); stride <= 5; stride++ {
		for id := range int64(40) {
			got := span{next: 10, stride: stride, end: 30}
			want := got.next
			for want <= id {
				want += stride
			}
			got.skipPast(id)
			if min(got.next, got.end) != min(want, got.end) {
				t.Errorf("stride %d past %d: at %d, want %d", stride, id, got.next, want)
			}
		}
	}
}

func TestAbsurdAfterIsRefusedAndCostsNothing(t *testing.T) {
	t.Parallel()
	o, alone := &ordered{db: testbed.Postgres(t).Pool, namespace: "orders"}, fleet.Slot{Stride: 1}
	for _, after := range []int64{orderedFloor + windowSize, 1 << 53, math.MaxInt64} { // the first meets a new namespace
		if _, err := o.issue(t.Context(), alone, 1, after); problem.ReasonOf(err) != problem.Invalid {
			t.Errorf("after %d: got %v", after, err)
		}
	}
	first, err := o.issue(t.Context(), alone, 1, 12345)
	if err != nil || first[0] > orderedFloor+windowSize {
		t.Fatalf("got %v, %v", first, err)
	}
	if _, err := o.issue(t.Context(), alone, 1, first[0]+windowSize); problem.ReasonOf(err) != problem.Invalid {
		t.Errorf("after in the next window: got %v", err)
	}
	if next, err := o.issue(t.Context(), alone, 1, 0); err != nil || next[0] != first[0]+1 {
		t.Errorf("%v was followed by %v, %v", first, next, err)
	}
}

func TestSpentNamespaceIsRefused(t *testing.T) {
	t.Parallel()
	db := testbed.Postgres(t).Pool
	if _, err := db.Exec(t.Context(), `
		WITH prefixes AS (INSERT INTO id_prefixes VALUES ('old', $1))
		INSERT INTO id_windows VALUES ('old', $2, 1, '{}')`, endPrefix, endWindow-1); err != nil {
		t.Fatal(err)
	}
	o, alone := &ordered{db: db, namespace: "old"}, fleet.Slot{Stride: 1}
	last, err := o.issue(t.Context(), alone, windowSize, 0)
	if err != nil || slices.Max(last) >= 1<<53 {
		t.Fatalf("the last window is not below 2^53: %v", err)
	}
	if _, err := o.issue(t.Context(), alone, 1, 0); problem.ReasonOf(err) != problem.WrongState {
		t.Errorf("ordered: got %v", err)
	}
	if _, err := NewShuffled(t.Context(), db, "old", testbed.Logger(t)); problem.ReasonOf(err) != problem.WrongState {
		t.Errorf("shuffled: got %v", err)
	}
}

// No coordinator is as wrong as this one, which picks a slot at random for each call.
func TestOrderedIDsAreUniqueAndRisingWhateverTheSlots(t *testing.T) {
	t.Parallel()
	db, seen := testbed.Postgres(t).Pool, newRecord()
	random := rand.New(rand.NewPCG(1, 2))
	var instances [4]ordered
	var highest int64
	lastOf := make(map[*ordered]int64)
	for range 400 {
		o := &instances[random.IntN(len(instances))]
		if o.db == nil || random.IntN(8) == 0 {
			*o = ordered{db: db, namespace: "orders"} // a restart
			delete(lastOf, o)
		}
		stride := 1 + random.IntN(40)
		after := highest * random.Int64N(2)
		floor := max(after, lastOf[o])
		ids, err := o.issue(t.Context(), fleet.Slot{Number: random.IntN(stride), Stride: stride}, 1+random.IntN(3000), after)
		if err != nil {
			t.Fatal(err)
		}
		if ids[0] <= floor || !slices.IsSorted(ids) {
			t.Fatalf("ids from %d do not rise from %d", ids[0], floor)
		}
		seen.add(t, ids)
		lastOf[o] = ids[len(ids)-1]
		highest = max(highest, lastOf[o])
	}
}

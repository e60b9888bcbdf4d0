package lockbench

import (
	"testing"

	"doorbuster/internal/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

func TestBothSidesAreMeasuredAndLeaveNoLock(t *testing.T) {
	server, db := testbed.Redis(t), testbed.Postgres(t)
	result, err := run(t.Context(), server.URL, db.URL, effort{turns: 1, pairs: 10, handovers: 1})
	if err != nil {
		t.Fatal(err)
	}
	for _, figures := range []Figures{result.Doorbuster, result.Redsync} {
		if figures.PairsPerSecond <= 0 || figures.Handover <= 0 {
			t.Errorf("a figure is missing from %+v", result)
		}
	}
	if keys, err := server.Keys(t.Context(), "*lockbench*").Result(); err != nil || len(keys) > 0 {
		t.Errorf("keys left: %v, %v", keys, err)
	}
}

func BenchmarkBesideRedsync(b *testing.B) {
	server, db := testbed.Redis(b), testbed.Postgres(b)
	for b.Loop() {
		result, err := Run(b.Context(), server.URL, db.URL)
		if err != nil {
			b.Fatal(err)
		}
		b.Logf("%+v", result)
		b.ReportMetric(result.RateRatio(), "rate/redsync")
		b.ReportMetric(result.HandoverRatio(), "redsync/handover")
	}
}

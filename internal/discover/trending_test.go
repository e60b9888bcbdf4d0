package discover

import (
	"slices"
	"testing"
)

func (s *shop) scorer() Scorer { return Scorer{DB: s.db, Redis: s.rdb, Calendar: s.calendar} }

// scores returns the one coupon's claims today, this week and this month.
func (s *shop) scores() (scores []float64) {
	for _, chart := range must(NewTrending(s.rdb, nil, s.calendar).readCharts(s.t.Context())) {
		scores = append(scores, 0)
		if len(chart) > 0 {
			scores[len(scores)-1] = chart[0].Score
		}
	}
	return scores
}

func TestChartsTurnOverWithTheShopsCalendar(t *testing.T) {
	s := newShop(t, "Europe/Berlin", "2024-01-01T00:00:00Z")
	for i, step := range []struct {
		claimed string
		want    []float64
	}{
		{"2024-02-29T23:59:59+01:00", []float64{1, 1, 1}},
		{"2024-03-01T00:00:00+01:00", []float64{1, 2, 1}},
		{"2024-03-31T00:00:00+01:00", []float64{1, 1, 2}}, // a Sunday of 23 hours
		{"2024-03-31T23:59:59+02:00", []float64{2, 2, 3}},
		{"2024-04-01T00:00:00+02:00", []float64{1, 1, 1}},
		{"2024-12-31T23:59:59+01:00", []float64{1, 1, 1}},
		{"2025-01-01T00:00:00+01:00", []float64{1, 2, 1}},
	} {
		s.now = instant(step.claimed)
		must(s.scorer().score(t.Context(), int64(i), int64(i+1), map[couponDay]int64{{"c", s.calendar.today()}: 1}))
		if got := s.scores(); !slices.Equal(got, step.want) {
			t.Errorf("%+v: %v", step, got)
		}
	}
	s.wantEveryKeyToExpire()
}

func TestAResentScoreCountsOnce(t *testing.T) {
	s := newShop(t, "UTC", "2027-03-01T10:00:00Z")
	scorer, three := s.scorer(), map[couponDay]int64{{"c", s.calendar.today()}: 3}
	must(scorer.score(t.Context(), 0, 1, three))
	rdb, proxy := s.throughProxy()
	scorer.Redis = rdb
	proxy.LoseReply("evalsha")
	reached := must(scorer.score(t.Context(), 1, 2, three))
	if got := s.scores(); proxy.Faults() != 1 || reached != 2 || !slices.Equal(got, []float64{6, 6, 6}) {
		t.Errorf("%d replies lost, position %d, scores %v", proxy.Faults(), reached, got)
	}
}

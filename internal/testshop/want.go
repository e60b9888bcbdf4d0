package testshop

import (
	"slices"

	"github.com/jackc/pgx/v5"

	"doorbuster/internal/admin/audit"
	"doorbuster/internal/kit/problem"
	"doorbuster/internal/stock"
)

// WantOutcome proposes a claim, and ends the test unless the script answers with that outcome.
func (s *Shop) WantOutcome(id, user string, want stock.Outcome) {
	s.T.Helper()
	if got := s.Propose(id, user).Outcome; got != want {
		s.T.Fatalf("%s asked for %s, and the script answered %c instead of %c", user, id, got, want)
	}
}

// WantAvailable checks how many units each of a coupon's shards has on sale.
func (s *Shop) WantAvailable(id string, want ...int64) {
	s.T.Helper()
	var got []int64
	for _, state := range s.States(id) {
		got = append(got, state.Available)
	}
	if !slices.Equal(got, want) {
		s.T.Errorf("the shards of %s have %v units, want %v", id, got, want)
	}
}

// WantSound ends the test unless a coupon's shards are open and the audit finds nothing.
func (s *Shop) WantSound(id string) {
	s.T.Helper()
	report, err := audit.New(s.DB, s.Redis, s.Drainer, func(string) {}).Audit(s.T.Context(), id)
	s.Must(err)
	if !report.OK || len(report.Unchecked) > 0 {
		s.T.Fatalf("the audit of %s found %+v, and left unchecked %q", id, report.Findings, report.Unchecked)
	}
}

// WantRefusal checks that err is a refusal for that reason.
func (s *Shop) WantRefusal(err error, want problem.Reason) {
	s.T.Helper()
	if problem.ReasonOf(err) != want {
		s.T.Errorf("got the error %v, want a refusal for the reason %s", err, want)
	}
}

// WantRows checks the result of a query for one column of text.
func (s *Shop) WantRows(query string, want ...string) {
	s.T.Helper()
	if got := s.Rows(query); !slices.Equal(got, want) {
		s.T.Errorf("%s\n got %q\nwant %q", query, got, want)
	}
}

// Rows returns the result of a query for one column of text.
func (s *Shop) Rows(query string, args ...any) []string {
	s.T.Helper()
	rows, _ := s.DB.Query(s.T.Context(), query, args...)
	texts, err := pgx.CollectRows(rows, pgx.RowTo[string])
	s.Must(err)
	return texts
}

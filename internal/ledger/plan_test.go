package ledger_test

import (
	"fmt"
	"testing"

	"doorbuster/internal/testbed"
)

func TestDrainUsesItsIndexThoughTheLedgerWasAnalyzedWhileSmall(t *testing.T) {
	const runs = 10 // PostgreSQL settles on a plan after five
	b := newBooks(t)
	_, err := b.db.Pool.Exec(t.Context(), `VACUUM ANALYZE claims`)
	b.must(err)
	for i := range int64(runs) {
		b.drain(one(i+1, fmt.Sprint("user-", i), i))
	}
	b.db.Pool.Reset() // a session reports its statistics as it ends
	var inserted, scanned, probes int
	testbed.Eventually(t, "the statistics arrive", func() bool {
		b.must(b.db.Pool.QueryRow(t.Context(), `SELECT t.n_tup_ins, t.seq_tup_read, i.idx_scan
			FROM pg_stat_user_tables t JOIN pg_stat_user_indexes i USING (relid) WHERE indexrelname = 'claims_pkey'`).Scan(&inserted, &scanned, &probes))
		return inserted == runs
	})
	if scanned > 0 || probes < runs-1 { // the first run finds nothing to look at
		t.Errorf("%d runs scanned %d rows, and made %d look-ups by id", runs, scanned, probes)
	}
}

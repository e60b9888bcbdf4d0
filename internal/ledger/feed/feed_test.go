package feed

import (
	"errors"
	"testing"

	"github.com/jackc/pgx/v5"

	"doorbuster/internal/store"
	"doorbuster/internal/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestRowThatCommitsLateIsNotSkipped(t *testing.T) {
	t.Parallel()
	ctx, db, heard := t.Context(), testbed.Postgres(t).Pool, ""
	tail, err := NewTail(ctx, db, func(row Row) { heard += row.Topic })
	must(t, err)
	slow, err := db.Begin(ctx)
	must(t, err)
	defer slow.Rollback(ctx)
	must(t, Append(ctx, slow, "slow ", []byte{}))
	must(t, store.Tx(ctx, db, func(tx pgx.Tx) error { return Append(ctx, tx, "quick ", []byte{}) }))

	_, err = tail.Pass(ctx)
	must(t, err)
	must(t, slow.Commit(ctx))
	_, err = tail.Pass(ctx)
	must(t, err)
	if heard != "quick slow " {
		t.Errorf("heard %q", heard)
	}
}

func TestRowsStayUntilTheirReaderHasCommitted(t *testing.T) {
	t.Parallel()
	ctx, db := t.Context(), testbed.Postgres(t).Pool
	_, err := db.Exec(ctx, `INSERT INTO feed (topic, payload, created_at) VALUES ('old', '', now() - interval '2 hours'), ('new', '', now())`)
	must(t, err)
	seen, failure := 0, errors.New("the reader failed")
	pass := func(result error) (left int) {
		for more := true; more; {
			more, err = Consume(ctx, db, "reader", func(_ pgx.Tx, rows []Row) error {
				seen += len(rows)
				return result
			})
		}
		_, err = Prune(ctx, db)
		must(t, err)
		rows, err := Read(ctx, db, 0)
		must(t, err)
		return len(rows)
	}
	if left := [3]int{pass(failure), pass(nil), pass(nil)}; left != [3]int{2, 1, 1} || seen != 4 {
		t.Errorf("rows left after each pass: %v; rows seen: %d", left, seen)
	}
}

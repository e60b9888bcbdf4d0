package feed

import (
	"errors"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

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
	seen, failure := 0, &pgconn.PgError{Code: store.LockNotAvailable}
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

func TestRowThatFailsHoldsUpNoOtherAndIsKept(t *testing.T) {
	t.Parallel()
	ctx, db, mended := t.Context(), testbed.Postgres(t).Pool, false
	exec := func(sql string) {
		_, err := db.Exec(ctx, sql)
		must(t, err)
	}
	exec(`CREATE TABLE handled (n serial, topic text); INSERT INTO feed (topic, payload, created_at)
		SELECT unnest('{a,unreadable,b,unstorable,c}'::text[]), '', now() - interval '2 hours'`)
	handle := func(tx pgx.Tx, rows []Row) error {
		for _, row := range rows {
			if _, err := tx.Exec(ctx, `INSERT INTO handled (topic) SELECT $1::text WHERE 1 / $2::int = 1`, row.Topic, map[bool]int{true: 1}[mended || row.Topic != "unstorable"]); err != nil {
				return err
			}
			if row.Topic == "unreadable" && !mended {
				return errors.New("the reader failed")
			}
		}
		return nil
	}
	want := func(topics string, failures int64) {
		t.Helper()
		for range 2 {
			_, err := Consume(ctx, db, "reader", handle)
			must(t, err)
		}
		_, err := Prune(ctx, db)
		must(t, err)
		var handled string
		must(t, db.QueryRow(ctx, `SELECT string_agg(topic, ' ' ORDER BY n) FROM handled`).Scan(&handled))
		lags, err := Lags(ctx, db)
		must(t, err)
		oldest, head, err := Reach(ctx, db)
		must(t, err)
		if handled != topics || lags[0].Failures != failures || lags[0].Age != 0 || oldest != head {
			t.Fatalf("handled %q, with %+v; the feed is whole from %d to %d", handled, lags, oldest, head)
		}
	}
	want("a b c", 2)
	exec(`UPDATE feed_failures SET retry_at = now()`)
	want("a b c", 2)
	mended = true
	exec(`UPDATE feed_failures SET retry_at = now()`)
	want("a b c unreadable unstorable", 0)
}

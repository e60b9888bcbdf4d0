package discover

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"doorbuster/internal/store"
	"doorbuster/internal/store/erasure"
)

var globEscaper = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`)

// Erase removes the subject's wishes, and a user's check-ins.
func Erase(ctx context.Context, tx pgx.Tx, s erasure.Subject) error {
	statements := []string{`WITH changed AS (DELETE FROM wishes WHERE {covered} RETURNING user_id, coupon_id),
		counted AS (SELECT coupon_id, hashtext(user_id) & 15 AS stripe, count(*) FROM changed GROUP BY 1, 2)
		UPDATE wish_counts c SET wishes = wishes - counted.count FROM counted WHERE (c.coupon_id, c.stripe) = (counted.coupon_id, counted.stripe)`}
	if s.User != "" {
		statements = append(statements, `DELETE FROM check_ins WHERE {covered}`)
	}
	_, err := s.Exec(ctx, tx, statements...)
	return err
}

// DropCopies removes what Redis has of a user's wishes and check-ins.
func DropCopies(ctx context.Context, rdb *store.Redis, user string) error {
	months := keyPrefix + "check-ins:????-??:" + globEscaper.Replace(user)
	if err := rdb.RemoveKeys(ctx, months); err != nil {
		return fmt.Errorf("drop the copies of check-ins: %w", err)
	}
	if err := rdb.Unlink(ctx, wishesKey(user)).Err(); err != nil {
		return fmt.Errorf("drop the copy of wishes: %w", err)
	}
	return nil
}

// Record is what is stored of a user here.
type Record struct {
	Wishes   map[string]time.Time `json:"wishes" doc:"When each coupon was saved."`
	CheckIns []string             `json:"check_ins" nullable:"false" doc:"The days."`
}

// RecordOf returns a user's record.
func RecordOf(ctx context.Context, db store.Querier, user string) (r Record, err error) {
	err = db.QueryRow(ctx, `SELECT (SELECT coalesce(json_object_agg(coupon_id, wished_at), '{}') FROM wishes WHERE user_id = $1),
		ARRAY(SELECT to_char(day, 'YYYY-MM-DD') FROM check_ins WHERE user_id = $1 ORDER BY day)`, user).Scan(&r.Wishes, &r.CheckIns)
	if err != nil {
		return r, fmt.Errorf("read wishes and check-ins: %w", err)
	}
	return r, nil
}

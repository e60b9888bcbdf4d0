package coupon

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/jackc/pgx/v5"

	"doorbuster/internal/coupon/code"
	"doorbuster/internal/store"
)

const (
	maxCandidates = 64
	keyStep       = 10_000
)

// Typed returns a code as somebody typed it, made fit to be looked for. It is empty if no code could match.
func Typed(text string) string {
	if len(text) > code.MaxTyped || !utf8.ValidString(text) || strings.Contains(text, "\x00") {
		return ""
	}
	return code.Clean(text)
}

// Meant returns, for each text from Typed, the one stored code that it fits loosely, or "".
// While some codes lack their keys nothing fits, since one of those might fit too.
func Meant(ctx context.Context, db store.Querier, typed []string) ([]string, error) {
	keys := make([]string, len(typed))
	for i, text := range typed {
		keys[i] = code.Loose(text)
	}
	var i int
	var candidate string
	var caseSensitive bool
	meant, seen, fitting := make([]string, len(typed)), make([]int, len(typed)), make([]int, len(typed))
	rows, _ := db.Query(ctx, `
		SELECT n - 1, c.code, c.variant <> '' FROM unnest($1::text[]) WITH ORDINALITY AS typed (key, n), LATERAL (
			SELECT code, variant FROM codes WHERE loose = key UNION ALL SELECT code, variant FROM codes WHERE lookup = key AND loose IS NULL LIMIT $2) c
		WHERE key <> '' AND (SELECT min(id) FROM batches WHERE keyed < size) IS NULL`, keys, maxCandidates)
	_, err := pgx.ForEachRow(rows, []any{&i, &candidate, &caseSensitive}, func() error {
		seen[i]++
		if !caseSensitive || code.Shape(candidate) == code.Shape(typed[i]) {
			meant[i], fitting[i] = candidate, fitting[i]+1
		}
		if fitting[i] > 1 || seen[i] == maxCandidates {
			meant[i] = ""
		}
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("look for codes as they were meant: %w", err)
	}
	return meant, nil
}

// KeyOldCodes gives some of the codes that an older program has stored their loose keys, and reports whether it found any.
func KeyOldCodes(ctx context.Context, db store.Querier) (more bool, err error) {
	var id, keyed, first, last int64
	var coupon string
	err = db.QueryRow(ctx, `SELECT id, coupon_id, keyed, first_unit + keyed, first_unit + least(size, keyed + $1) - 1
		FROM batches WHERE keyed < size ORDER BY id DESC LIMIT 1`, keyStep).Scan(&id, &coupon, &keyed, &first, &last)
	if errors.Is(err, pgx.ErrNoRows) {
		return false, nil
	}
	var units []int64
	var keys []string
	if err == nil {
		err = db.QueryRow(ctx, `SELECT array_agg(unit), array_agg(lookup) FROM codes WHERE coupon_id = $1 AND unit BETWEEN $2 AND $3`,
			coupon, first, last).Scan(&units, &keys)
	}
	for i, lookup := range keys {
		keys[i] = code.Loose(lookup)
	}
	if err == nil {
		_, err = db.Exec(ctx, `UPDATE codes c SET loose = k.key FROM unnest($4::bigint[], $5::text[]) AS k (unit, key)
			WHERE coupon_id = $1 AND c.unit BETWEEN $2 AND $3 AND c.unit = k.unit AND k.key <> coalesce(loose, lookup)`, coupon, first, last, units, keys)
	}
	if err == nil {
		_, err = db.Exec(ctx, `UPDATE batches SET keyed = greatest(keyed, least(size, $2)) WHERE id = $1`, id, keyed+keyStep)
	}
	if err != nil {
		return false, fmt.Errorf("add the loose keys of old codes: %w", err)
	}
	return true, nil
}

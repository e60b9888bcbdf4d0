package coupon

import (
	"context"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/jackc/pgx/v5"

	"doorbuster/internal/coupon/code"
	"doorbuster/internal/store"
	"doorbuster/internal/store/crypt"
)

const maxCandidates = 64

// Typed returns a code as somebody typed it, made fit to be looked for. It is empty if no code could match.
func Typed(text string) string {
	if len(text) > code.MaxTyped || !utf8.ValidString(text) || strings.Contains(text, "\x00") {
		return ""
	}
	return code.Clean(text)
}

// Meant returns, for each text from Typed, the one stored code that it fits loosely, or "".
func Meant(ctx context.Context, db store.Querier, typed []string) ([]string, error) {
	search := crypt.Search(func(keys []crypt.Key) []any {
		var places []int
		var hashes []string
		for i, text := range typed {
			for _, key := range keys {
				places, hashes = append(places, i), append(hashes, key.Hash(code.Loose(text)))
			}
		}
		return []any{places, hashes, maxCandidates}
	})
	var i int
	var stored Stored
	var caseSensitive bool
	meant, seen, fitting := make([]string, len(typed)), make([]int, len(typed)), make([]int, len(typed))
	rows, _ := db.Query(ctx, `
		SELECT n, c.coupon_id, c.lookup || c.variant, c.code, c.variant <> '' FROM unnest($1::int[], $2::text[]) AS typed (n, key), LATERAL (
			SELECT * FROM codes WHERE loose = key UNION ALL SELECT * FROM codes WHERE lookup = key AND loose IS NULL LIMIT $3) c
		WHERE key <> ''`, search)
	_, err := pgx.ForEachRow(rows, []any{&i, &stored.Coupon, &stored.Name, &stored.Code, &caseSensitive}, func() error {
		candidate, err := stored.text(crypt.Of(rows))
		if err != nil {
			return err
		}
		seen[i]++
		if !caseSensitive || code.Shape(candidate) == code.Shape(typed[i]) {
			meant[i], fitting[i] = candidate, fitting[i]+1
		}
		if fitting[i] > 1 || seen[i] >= maxCandidates {
			meant[i] = ""
		}
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("look for codes as they were meant: %w", err)
	}
	return meant, nil
}

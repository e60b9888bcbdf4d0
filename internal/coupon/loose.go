package coupon

import (
	"context"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/jackc/pgx/v5"

	"doorbuster/internal/coupon/code"
	"doorbuster/internal/store"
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
		WHERE key <> ''`, keys, maxCandidates)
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

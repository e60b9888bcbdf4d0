package cli

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"testing"

	"doorbuster/internal/ledger/entry"
)

func TestVerifyRefusesADrawThatWasTamperedWith(t *testing.T) {
	sum := func(text string) *string { return new(fmt.Sprintf("%x", sha256.Sum256([]byte(text)))) }
	for says, c := range map[string]struct{ secret, listed, sent string }{
		"commitment": {"other", "a\nb\n", "a\nb\n"},
		"digest":     {"s", "a\nb\n", "a\nc\n"},
		"draw says":  {"s", "a\n", "a\n"},
		"twice":      {"s", "a\na\n", "a\na\n"},
	} {
		_, err := drawnOrder(entry.Draw{Commitment: *sum("s"), Entries: 2, Digest: sum(c.listed), Secret: &c.secret}, c.sent)
		if err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("want %q, got %v", says, err)
		}
	}
}

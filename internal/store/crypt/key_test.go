package crypt

import (
	"errors"
	"strings"
	"testing"
)

var one, other = strings.Repeat("5a", 32), strings.Repeat("c3", 32)

func ring(t *testing.T, keys ...string) *Ring {
	t.Helper()
	r, err := NewRing(keys)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func TestAValueOpensOnlyWithItsKeyAndInItsPlace(t *testing.T) {
	for _, kind := range []Type{Text, Bytes, JSON} {
		column := &Column{Table: "codes", Name: "code", Type: kind}
		key := ring(t, one).First()
		sealed := key.Seal(column, "row", "7")
		if text, err := ring(t, other, one).Open(column, "row", sealed); text != "7" || err != nil || sealed == key.Seal(column, "row", "7") {
			t.Errorf("%q opens as %q, %v", sealed, text, err)
		}
		for _, r := range []*Ring{ring(t), ring(t, other)} {
			if _, err := r.OpenOrSkip(column, "row", sealed); !errors.Is(err, ErrLacksKey) {
				t.Errorf("without its key: %v", err)
			}
		}
		if _, err := ring(t, one).Open(column, "other row", sealed); !errors.Is(err, ErrDamaged) {
			t.Errorf("in another row: %v", err)
		}
		if _, err := ring(t, one).Open(&Column{Table: "codes", Name: "details", Type: kind}, "row", sealed); !errors.Is(err, ErrDamaged) {
			t.Errorf("in another column: %v", err)
		}
	}
}

func TestPlainTextIsAKeyThatChangesNothing(t *testing.T) {
	column := &Column{Table: "guest_key", Name: "key"}
	for _, text := range []string{"", "A1", " 01234567:" + strings.Repeat("x", 22)} {
		opened, err := ring(t, one).Open(column, "", text)
		if (Key{}).Seal(column, "", text) != text || (Key{}).Hash(text) != text || opened != text || err != nil {
			t.Errorf("%q has changed: %q, %v", text, opened, err)
		}
	}
}

// Whatever makes this test fail makes every sealed database unreadable.
func TestTheStoredFormatStaysAsItIs(t *testing.T) {
	r := ring(t, one)
	text, err := r.Open(&Column{Table: "codes", Name: "code"}, "spring/name", " 84548eb0:BwcHBwcHBwcHBwcHgCliPZ0XX0pRB9Fbw7XD3O_PiybaLA")
	if hash := r.First().Hash("GIFT-1"); hash != "N2LM2d9Xpp72lHXz6OnpMQ" || text != "GIFT-1" || err != nil {
		t.Errorf("the hash is %q, and the value opens as %q, %v", hash, text, err)
	}
}

func TestABadKeyIsRefusedWithoutBeingQuoted(t *testing.T) {
	for _, keys := range [][]string{{""}, {one[2:]}, {one + "00"}, {"zq" + one[2:]}, {one, strings.ToUpper(one)}, {one, one, one, one, one}} {
		if _, err := NewRing(keys); err == nil || strings.Contains(err.Error(), "5a5a") || strings.Contains(err.Error(), "z") {
			t.Errorf("%q: %v", keys, err)
		}
	}
}

package gather

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestADistinctLoaderLoadsEachKeyOnceAndAnswersAll(t *testing.T) {
	var loaded []string
	l := Distinct(time.Second, func(_ context.Context, keys []string) ([]string, error) {
		loaded = keys
		return strings.Fields(strings.ToUpper(strings.Join(keys, " "))), nil
	})
	got, err := l.load(t.Context(), []string{"b", "a", "b", "c", "a"})
	if err != nil || !slices.Equal(got, []string{"B", "A", "B", "C", "A"}) || !slices.Equal(loaded, []string{"b", "a", "c"}) {
		t.Errorf("loaded %v, and answered %v, %v", loaded, got, err)
	}
}

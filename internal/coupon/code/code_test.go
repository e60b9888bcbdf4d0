package code

import "testing"

func TestFoldJoinsCasesAndSparesUpperCase(t *testing.T) {
	for a, b := range map[string]string{"ab-1": "AB-1", "grün": "GRÜN", "\u212a": "k", "ς": "Σ"} {
		if Fold(a) != Fold(b) {
			t.Errorf("%q and %q fold to %q and %q", a, b, Fold(a), Fold(b))
		}
	}
	var key string
	if n := testing.AllocsPerRun(10, func() { key = Fold(Clean(" SALE-7K2M\u00a0")) }); n != 0 || key != "SALE-7K2M" {
		t.Errorf("%q took %v allocations", key, n)
	}
}

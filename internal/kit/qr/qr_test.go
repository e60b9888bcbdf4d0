package qr_test

import (
	"strings"
	"testing"

	"doorbuster/internal/kit/qr"
	"doorbuster/internal/testbed/scanner"
)

func TestAScannerReadsExactlyTheText(t *testing.T) {
	for _, text := range []string{"A", "007", "+12", "-00", "gift 1/2?a=%41", "GRÜN-春节", strings.Repeat("🎁", 128)} {
		picture, err := qr.PNG(text)
		if err != nil {
			t.Fatal(err)
		}
		if got := scanner.Read(t, picture); got != text {
			t.Errorf("%q is read as %q", text, got)
		}
	}
}

func BenchmarkPNG(b *testing.B) {
	for b.Loop() {
		if _, err := qr.PNG("GIFT-7K2M-QX94"); err != nil {
			b.Fatal(err)
		}
	}
}

package testbed

import (
	"encoding/base64"
	"encoding/hex"
	"testing"
)

func TestALeakIsFoundInEveryEncoding(t *testing.T) {
	for _, before := range []string{"", "a", "ab"} {
		value := []byte(before + "Gift-7391?>" + "rest")
		for _, text := range []string{string(value), "gift-7391?>", hex.EncodeToString(value), base64.StdEncoding.EncodeToString(value), base64.URLEncoding.EncodeToString(value)} {
			if Leak(text, "Gift-7391?>") == "" || Leak(text, "Gift-7392?>") != "" {
				t.Errorf("%q is misjudged", text)
			}
		}
	}
}

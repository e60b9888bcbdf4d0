package testbed

import (
	"encoding/base64"
	"encoding/hex"
	"strings"
)

// Leak returns the place where a text shows a secret, or "". It looks for the secret as it is and in either letter case, in hex, and
// in base64 wherever the secret begins within the encoded value. The secret should have six bytes or more, or it turns up by chance.
func Leak(text, secret string) (excerpt string) {
	const around = 60
	hexed := hex.EncodeToString([]byte(secret))
	forms := []string{secret, hexed, strings.ToUpper(hexed), strings.ToUpper(secret), strings.ToLower(secret)}
	for shift := range 3 {
		for _, encoding := range []*base64.Encoding{base64.RawStdEncoding, base64.RawURLEncoding} {
			// The first and the last characters depend on the bytes around the secret too.
			encoded := encoding.EncodeToString([]byte(strings.Repeat("\x00", shift) + secret))
			forms = append(forms, encoded[(8*shift+5)/6:8*(shift+len(secret))/6])
		}
	}
	for _, form := range forms {
		if i := strings.Index(text, form); i >= 0 {
			return text[max(0, i-around):min(len(text), i+len(form)+around)]
		}
	}
	return ""
}

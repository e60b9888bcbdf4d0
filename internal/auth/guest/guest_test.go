package guest

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/altcha-org/altcha-lib-go"
	"golang.org/x/text/encoding/unicode"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestADenyFileIsReadAsPeopleSaveIt(t *testing.T) {
	read := func(text string) (DenyList, error) {
		path := filepath.Join(t.TempDir(), "deny")
		must(t, os.WriteFile(path, []byte(text), 0o600))
		return ReadDenyList(path)
	}
	const typed = "# Throwaway mail, für Gäste\r\n\r\n One.example \r\n@two.example # why\r*.three.example.\n\"four.example\";müll.example, // why"
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(typed)
	must(t, err)
	for _, text := range []string{typed, "\uFEFF" + typed, wide, strings.Replace(typed, "für", "f\xfcr", 1)} {
		list, err := read(text)
		must(t, err)
		for domain, want := range map[string]bool{
			"one.example": true, "MX.two.example": true, "three.example": true, "four.example": true, "xn--mll-hoa.example": true, "someone.example": false,
		} {
			if list.has("ann@"+domain) != want {
				t.Errorf("%s: want %t of %v", domain, want, list)
			}
		}
	}
	if _, err := read("one.example\nann@two.example\n"); err == nil || !strings.Contains(err.Error(), "line 2") {
		t.Errorf("an address in the file gives %v", err)
	}
}

func TestAProofExpires(t *testing.T) {
	key, now := Key{[]byte("secret")}, time.Now()
	c, err := altcha.CreateChallenge(altcha.ChallengeOptions{HMACKey: key.forChallenges(), Number: new(int64(7)), Expires: &now})
	must(t, err)
	payload, err := json.Marshal(altcha.Payload{Algorithm: c.Algorithm, Challenge: c.Challenge, Number: 7, Salt: c.Salt, Signature: c.Signature})
	must(t, err)
	proof := base64.StdEncoding.EncodeToString(payload)
	_, err = key.checkProof(proof, now)
	must(t, err)
	if _, err := key.checkProof(proof, now.Add(time.Second)); !errors.Is(err, errOldProof) {
		t.Errorf("a late proof gives %v", err)
	}
	if _, err := (Key{[]byte("other")}).checkProof(proof, now); !errors.Is(err, errNoProof) {
		t.Errorf("another installation's proof gives %v", err)
	}
}

func TestATokenIsCheckedWithoutADatabase(t *testing.T) {
	tokens := &Tokens{tokenKey: []byte("secret")}
	tokens.signOuts.Store(new(signOuts))
	for life, good := range map[time.Duration]bool{time.Minute: true, -time.Second: false} {
		token, err := sign(tokens.tokenKey, "ann@example.com", 1, life)
		must(t, err)
		if _, err := tokens.UserOf(token.Token); !Owns(token.Token) || (err == nil) != good {
			t.Errorf("a token with %s left gives %v", life, err)
		}
	}
}

func TestAMailServersComplaintIsLoggedWithoutWhatItQuotes(t *testing.T) {
	const complaint = "550 5.1.1 <Ann@example.com>: unknown; 12345678 and https://shop.example/shop#guest=ann%40example.com&pin=ABC look like spam"
	if got := private.ReplaceAllString(complaint, "…"); got != "550 5.1.1 … unknown; … and … look like spam" {
		t.Errorf("the log gets %q", got)
	}
}

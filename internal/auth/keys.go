package auth

import (
	"crypto/sha256"
	"crypto/subtle"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// MinKeyLength is the fewest characters that an admin or service key may have.
const MinKeyLength = 24

// A keyring holds digests, so that a comparison takes the same time whatever
// the length of a key and however much of it a guess has right.
type keyring []key

type key struct {
	digest    [sha256.Size]byte
	caller    Caller
	likeToken bool
}

func looksLikeToken(credential string) bool { return strings.Count(credential, ".") == 2 }

func newKeyring(admin, service []string) (keyring, error) {
	var ring keyring
	if err := ring.add(Admin, "DOORBUSTER_ADMIN_KEY", admin); err != nil {
		return nil, err
	}
	if err := ring.add(Service, "DOORBUSTER_SERVICE_KEY", service); err != nil {
		return nil, err
	}
	return ring, nil
}

func (r *keyring) add(kind Kind, setting string, secrets []string) error {
	for i, secret := range secrets {
		secret = strings.TrimSpace(secret) // "old, new" is a natural way to write a list
		if n := utf8.RuneCountInString(secret); n < MinKeyLength {
			return fmt.Errorf("%s: key %d has %d characters and needs %d or more", setting, i+1, n, MinKeyLength)
		}
		if strings.ContainsFunc(secret, unicode.IsControl) {
			return fmt.Errorf("%s: key %d holds a control character, which no header can carry", setting, i+1)
		}
		if other, ok := r.find(secret); ok && other.Kind != kind {
			return fmt.Errorf("%s: key %d is also an %s key; give each kind of caller its own", setting, i+1, other.Kind)
		}
		digest := sha256.Sum256([]byte(secret))
		name := fmt.Sprintf("%s:%x", kind, digest[:4])
		*r = append(*r, key{digest: digest, caller: Caller{Kind: kind, Name: name}, likeToken: looksLikeToken(secret)})
	}
	return nil
}

func (r *keyring) find(credential string) (caller Caller, found bool) {
	if looksLikeToken(credential) && !slices.ContainsFunc(*r, func(k key) bool { return k.likeToken }) {
		return Caller{}, false // which spares each shopper's request a hash
	}
	var stack [128]byte // spares most keys an allocation
	digest := sha256.Sum256(append(stack[:0], credential...))

	for _, k := range *r {
		if subtle.ConstantTimeCompare(digest[:], k.digest[:]) == 1 {
			caller, found = k.caller, true
		}
	}
	return caller, found
}

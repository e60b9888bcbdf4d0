package sso

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
)

// minSecretBytes keeps the client's secret from being guessed from a state, which any stranger can get.
const minSecretBytes = 16

// sealer hides and protects what travels through a browser or lies in Redis.
type sealer struct{ aead cipher.AEAD }

// newSealer ties the key to all the settings that give a claim's values their meaning, so that a change of any of them ends every pass.
func newSealer(c Config) (sealer, error) {
	key, err := hkdf.Key(sha256.New, []byte(c.ClientSecret), nil, fmt.Sprintf("doorbuster sso %q %q %q", c.Issuer, c.ClientID, c.RolesClaim), 32)
	if err != nil {
		return sealer{}, fmt.Errorf("derive the key for sign-ins: %w", err)
	}
	block, err := aes.NewCipher(key)
	if err != nil {
		return sealer{}, fmt.Errorf("make the cipher for sign-ins: %w", err)
	}
	aead, err := cipher.NewGCMWithRandomNonce(block)
	return sealer{aead}, err
}

// seal returns text that opens only for the same purpose.
func seal[T pass | attempt](s sealer, value T, purpose string) (string, error) {
	plain, err := json.Marshal(value)
	if err != nil {
		return "", fmt.Errorf("seal a sign-in: %w", err)
	}
	return base64.RawURLEncoding.EncodeToString(s.aead.Seal(nil, nil, plain, []byte(purpose))), nil
}

func open[T pass | attempt](s sealer, text, purpose string) (value T, genuine bool) {
	sealed, err := base64.RawURLEncoding.DecodeString(text)
	if err != nil {
		return value, false
	}
	plain, err := s.aead.Open(nil, nil, sealed, []byte(purpose))
	if err != nil {
		return value, false
	}
	err = json.Unmarshal(plain, &value)
	return value, err == nil
}

// Package crypt keeps codes and other secrets out of PostgreSQL. It seals a value for one row, opens it again, and makes the keyed
// hashes by which codes are looked up. It owns the table code_keys, which says which keys the stored values may be under.
//
// Plain text counts as one more key, which changes nothing. So the code that stores a secret is the same with a key and without.
package crypt

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"hash"
	"sync"
)

// A sealed value is a space, the key's id, a colon, and the nonce, the ciphertext and the tag in base64. No plain text
// that is stored starts with a space, and the plain keys of 32 random bytes are too short to be taken for a sealed value.
const (
	keyBytes  = 32
	idBytes   = 4
	hashBytes = 16
	markSize  = len(" :") + 2*idBytes
	minSealed = markSize + 38
)

var encoding = base64.RawURLEncoding

// Key seals and hashes. The zero Key stands for plain text, and returns every text as it is.
type Key struct {
	id   string
	aead cipher.AEAD
	macs *sync.Pool
}

func parseKey(text string) (k Key, err error) {
	secret, err := hex.DecodeString(text)
	if err != nil || len(secret) != keyBytes { // the decoder's error would quote a part of the key
		return k, errors.New("a key is 64 hex digits; `openssl rand -hex 32` makes one")
	}
	derived, err := hkdf.Key(sha256.New, secret, nil, "doorbuster code key", 2*keyBytes+idBytes)
	if err != nil {
		return k, err
	}
	block, err := aes.NewCipher(derived[:keyBytes])
	if err != nil {
		return k, err
	}
	k.id = hex.EncodeToString(derived[2*keyBytes:])
	k.macs = &sync.Pool{New: func() any { return hmac.New(sha256.New, derived[keyBytes:2*keyBytes]) }}
	k.aead, err = cipher.NewGCMWithRandomNonce(block)
	return k, err
}

// ID names the key, and tells nothing about it. It is empty for plain text.
func (k Key) ID() string { return k.id }

// Plain reports whether the key stands for plain text.
func (k Key) Plain() bool { return k.id == "" }

// Mark returns the text with which every value begins that the key has sealed.
func (k Key) Mark() string { return " " + k.id + ":" }

// Hash returns what is stored and looked for in place of a text. An empty text stays empty.
func (k Key) Hash(text string) string {
	if k.Plain() || text == "" {
		return text
	}
	mac := k.macs.Get().(hash.Hash) //nolint:forcetypeassert // the pool holds nothing else
	defer k.macs.Put(mac)
	buffer := append(make([]byte, 0, sha256.BlockSize), text...)
	mac.Reset()
	mac.Write(buffer)
	return encoding.EncodeToString(mac.Sum(buffer[:0])[:hashBytes])
}

// Seal returns what a column stores for a text in one row. It opens in no other row. An empty text stays empty.
func (k Key) Seal(c *Column, row, text string) string {
	if k.Plain() || text == "" {
		return text
	}
	sealed := encoding.EncodeToString(k.aead.Seal(nil, nil, []byte(text), c.binding(row)))
	if c.Type == JSON {
		return `"` + k.Mark() + sealed + `"`
	}
	return k.Mark() + sealed
}

func (k Key) open(c *Column, row, sealed string) (string, error) {
	raw, err := encoding.DecodeString(sealed[markSize:])
	if err != nil {
		return "", err
	}
	text, err := k.aead.Open(raw[:0], nil, raw, c.binding(row))
	return string(text), err
}

// sealedBy returns the id of the key that has sealed a stored value, or "" if the value is plain.
func sealedBy(stored string) string {
	if len(stored) < minSealed || stored[0] != ' ' || stored[markSize-1] != ':' {
		return ""
	}
	return stored[1 : markSize-1]
}

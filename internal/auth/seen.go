package auth

import (
	"crypto/sha256"
	"sync"
)

// A Verifier remembers at least a quarter of a million tokens and at most twice that, in about 60 MB.
const (
	seenParts   = 64
	seenPerPart = 4096
)

type digest = [sha256.Size]byte

// proof is what a token that has been checked stands for.
type proof struct {
	user    string
	expires int64 // Unix seconds
}

// seenTokens spares a shopper's later requests the parsing of their token and the check of its signature.
type seenTokens [seenParts]struct {
	mu           sync.Mutex
	fresh, older map[digest]proof
}

func (s *seenTokens) get(token digest) (p proof, ok bool) {
	part := &s[token[0]%seenParts]
	part.mu.Lock()
	defer part.mu.Unlock()
	if p, ok = part.fresh[token]; !ok {
		p, ok = part.older[token]
	}
	return p, ok
}

func (s *seenTokens) put(token digest, p proof) {
	part := &s[token[0]%seenParts]
	part.mu.Lock()
	defer part.mu.Unlock()
	if part.fresh == nil || len(part.fresh) == seenPerPart {
		part.older, part.fresh = part.fresh, make(map[digest]proof)
	}
	part.fresh[token] = p
}

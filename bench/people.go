package main

import (
	"fmt"
	"math/rand/v2"
	"time"

	"doorbuster/internal/auth"
)

// draws makes every run's codes the same.
var draws = rand.New(rand.NewPCG(1, 2))

// newCodes returns random codes of 16 characters, one a line.
func newCodes(n int) []byte {
	const alphabet = "ABCDEFGHJKLMNPQRSTUVWXYZ23456789"
	codes := make([]byte, 0, 17*n)
	for range n {
		for range 16 {
			codes = append(codes, alphabet[draws.IntN(len(alphabet))])
		}
		codes = append(codes, '\n')
	}
	return codes
}

// newUsers returns ids of 16 characters, in no order, that the site has not seen.
func (s *site) newUsers(n int) []string {
	const odd = 0x9E3779B97F4A7C15 // so that multiplying permutes
	users := make([]string, n)
	for i := range users {
		s.users++
		users[i] = fmt.Sprintf("%016x", uint64(s.users)*odd)
	}
	return users
}

// shopper is a user with a token and an address of their own.
type shopper struct{ id, token, address string }

func (s *site) newShoppers(n int) []shopper {
	shoppers := make([]shopper, n)
	for i, id := range s.newUsers(n) {
		address := fmt.Sprintf("10.%d.%d.%d", draws.IntN(256), draws.IntN(256), draws.IntN(256))
		shoppers[i] = shopper{id, must(auth.SignToken(jwtSecret, id, time.Hour, "", "")), address}
	}
	return shoppers
}

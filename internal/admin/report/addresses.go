package report

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"

	"doorbuster/internal/admin/export"
	"doorbuster/internal/ledger/entry"
	"doorbuster/internal/store/crypt"
	"doorbuster/internal/store/erasure"
)

const (
	// maxAddresses bounds the addresses that a report names.
	maxAddresses = 20
	hashBytes    = 8
)

// AddressTally counts the accounts at one address.
type AddressTally struct {
	Hash     string `json:"address_hash" doc:"As in the exports of this coupon's claims and entries."`
	Accounts int64  `json:"accounts" doc:"The users who have an entry from there, or a claim that keeps its unit."`
}

// addressKey turns the ledger's hash of an address into one that may be shown. The ledger's has no key, so whoever saw it could try
// every address.
type addressKey []byte

// AddressKeyColumn holds the key of the hashes of addresses.
var AddressKeyColumn = &crypt.Column{Table: "address_key", Name: "key", Type: crypt.Bytes}

func (r *Reporter) addressKey(ctx context.Context) (addressKey, error) {
	key, err := crypt.LoadKey(ctx, r.db, AddressKeyColumn)
	if err != nil {
		return nil, fmt.Errorf("read the key for addresses: %w", err)
	}
	return key, nil
}

func (k addressKey) hash(address int64) string {
	mac := hmac.New(sha256.New, k)
	fmt.Fprint(mac, "address ", address)
	return hex.EncodeToString(mac.Sum(nil)[:hashBytes])
}

// cell is empty for an erased user, whom the hash would tie to the other accounts at their address.
func (k addressKey) cell(user string, address int64) export.Cell {
	if address == 0 || erasure.IsAlias(user) {
		return export.Null
	}
	return export.Text(k.hash(address))
}

func (r *Reporter) sharedAddresses(ctx context.Context, id string) ([]AddressTally, error) {
	key, err := r.addressKey(ctx)
	if err != nil {
		return nil, err
	}
	shared, err := entry.SharedAddresses(ctx, r.db, id, maxAddresses)
	tallies := make([]AddressTally, len(shared))
	for i, s := range shared {
		tallies[i] = AddressTally{Hash: key.hash(s.Address), Accounts: s.Users}
	}
	return tallies, err
}

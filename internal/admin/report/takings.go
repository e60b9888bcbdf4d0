package report

import (
	"context"

	"doorbuster/internal/ledger"
)

const maxStores = 1000

// Takings are the amounts that the shop reported with a coupon's payments and redemptions.
type Takings struct {
	ByCurrency []Sum      `json:"by_currency" nullable:"false"`
	ByStore    []StoreSum `json:"by_store" nullable:"false" doc:"One for each store and currency, the largest of a currency first; at most 1,000."`
	LeftOut    int64      `json:"stores_left_out,omitzero" doc:"How many more by_store would have. by_currency counts them too."`
}

// Sum adds up amounts in the minor units of one currency.
type Sum struct {
	Currency string `json:"currency" doc:"Empty for orders that named a store and no amount."`
	Decimals int    `json:"decimals" doc:"The places of the currency's minor unit in ISO 4217: 2 for EUR, 0 for JPY, 3 for KWD."`
	Orders   int64  `json:"orders" doc:"Payments and redemptions, less those that were undone."`
	Paid     int64  `json:"paid" doc:"Reported with payments of holds."`
	Redeemed int64  `json:"redeemed" doc:"Reported with redemptions."`
	Undone   int64  `json:"undone" doc:"Of redemptions that were rolled back, and of paid claims that were cancelled."`
	Amount   int64  `json:"amount" doc:"paid + redeemed - undone."`
}

// StoreSum is what one store took in one currency.
type StoreSum struct {
	Store string `json:"store" doc:"Empty for orders that named none."`
	Sum
}

func (r *Reporter) takings(ctx context.Context, id string) (Takings, error) {
	t := Takings{ByCurrency: []Sum{}, ByStore: []StoreSum{}}
	err := ledger.EachReceipts(ctx, r.db, id, t.add)
	return t, err
}

func (t *Takings) add(r ledger.Receipts) {
	if len(t.ByStore) < maxStores {
		store := StoreSum{Store: r.Store}
		store.add(r)
		t.ByStore = append(t.ByStore, store)
	} else {
		t.LeftOut++
	}
	if r.Currency == "" {
		return
	}
	if len(t.ByCurrency) == 0 || t.ByCurrency[len(t.ByCurrency)-1].Currency != r.Currency {
		t.ByCurrency = append(t.ByCurrency, Sum{})
	}
	t.ByCurrency[len(t.ByCurrency)-1].add(r)
}

func (s *Sum) add(r ledger.Receipts) {
	s.Currency, s.Decimals = r.Currency, ledger.Decimals(r.Currency)
	s.Orders += r.Orders
	s.Paid += r.Paid
	s.Redeemed += r.Redeemed
	s.Undone += r.Undone
	s.Amount = s.Paid + s.Redeemed - s.Undone
}

// Package report gives the ledger back to the shop: totals, and tables to download.
// It reads PostgreSQL alone, which has every claim that was ever acknowledged.
package report

import "doorbuster/internal/store"

// Reporter reads the records of coupons.
type Reporter struct{ db store.Querier }

// New returns a reporter.
func New(db store.Querier) *Reporter { return &Reporter{db: db} }

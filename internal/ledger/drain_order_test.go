package ledger_test

import (
	"fmt"
	"testing"

	"doorbuster/internal/stock"
)

// largestOrder returns an item with one order, whose claims have the ids and the units from first on.
func (b *books) largestOrder(first int64) stock.Item {
	it := b.next(stock.Claims)
	it.Limit, it.Spans = stock.MaxQuantity, []stock.Span{{First: first, Count: stock.MaxQuantity}}
	for i := range byte(stock.MaxQuantity) {
		key := stock.DigestKey("k") + string([]byte{i, stock.MaxQuantity})
		ticket := stock.Ticket{ID: first + int64(i), User: fmt.Sprint("club", first), Key: key}
		it.Claims = append(it.Claims, stock.QueuedClaim{Ticket: ticket, OrderID: first})
	}
	return it
}

func TestRunOfLargeOrdersIsBoundedByItsClaims(t *testing.T) {
	const confirmed = `SELECT count(*)::text FROM claims WHERE status = 'confirmed'`
	b := newBooks(t)
	var items []stock.Item
	for i := range int64(90) {
		items = append(items, b.largestOrder(1+i*stock.MaxQuantity))
	}
	b.push(items...)
	_, err := b.drainer.Pass(t.Context(), lane)
	b.must(err)
	b.want(confirmed, "8000")
	b.drain(items...)
	b.want(confirmed, "9000")
	b.want(suspects)
}

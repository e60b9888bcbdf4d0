package audit

import "context"

// An order's claims move in one transaction, so one statement sees them agree at any moment of a sale. An order may have fewer claims
// than its quantity, because a restore can lose some of them for good.
const selectSplitOrders = `
	SELECT min(user_id), order_id, CASE
			WHEN count(*) > min(quantity) THEN format('the order is for %s units, and has %s claims', min(quantity), count(*))
			WHEN count(payment) > 1 THEN 'the order has more than one payment'
			ELSE format('the claims of the order have not moved together; they are %s', string_agg(DISTINCT status, ', ')) END
	FROM claims WHERE coupon_id = $1 AND order_id IS NOT NULL GROUP BY order_id
	HAVING count(*) > min(quantity) OR count(payment) > 1 OR count(DISTINCT expires_at) > 1
		OR count(DISTINCT replace(status, 'redeemed', 'confirmed')) > 1
	LIMIT $2`

// checkOrders checks that the claims of each order of several units share one fate, one hold and one payment.
func (in *inspection) checkOrders(ctx context.Context) error {
	return in.findBy(ctx, SplitOrder, selectSplitOrders)
}

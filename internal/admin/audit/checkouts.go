package audit

import "context"

// A reservation or a redemption is committed with its event, so one statement sees them agree at any moment of a sale.
const selectWrongCheckouts = `
	WITH used AS (
		SELECT id, user_id, status, shown, reserved_for, reserved_until, redeemed_for FROM claims
		WHERE coupon_id = $1 AND (reserved_for IS NOT NULL OR reserved_until IS NOT NULL OR redeemed_for IS NOT NULL AND NOT shown)
	), reserved AS (SELECT * FROM used WHERE reserved_for IS NOT NULL OR reserved_until IS NOT NULL)
	SELECT user_id, id, format('the claim is %s, and has a reservation that cannot be redeemed or cannot lapse', status)
	FROM reserved WHERE status <> 'confirmed' OR reserved_for IS NULL OR reserved_until IS NULL
	UNION ALL
	SELECT user_id, id, 'the claim is reserved, and its history does not say so' FROM reserved r
	WHERE NOT EXISTS (SELECT FROM claim_events WHERE claim_id = r.id AND event = 'reserved' AND order_ref = r.reserved_for)
	UNION ALL
	SELECT min(user_id), min(id), format('one order has %s uses of the shared code', count(*)) FROM used WHERE NOT shown
	GROUP BY coalesce(reserved_for, redeemed_for) HAVING count(*) > 1 AND count(reserved_for) > 0
	LIMIT $2`

// checkReservations checks that each reservation is whole, and that none gives an order a second use of a shared code.
func (in *inspection) checkReservations(ctx context.Context) error {
	return in.findBy(ctx, WrongReservation, selectWrongCheckouts)
}

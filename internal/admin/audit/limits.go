package audit

import "context"

// settledSince is the time from which a coupon's claims are sure to have been made under its present rules.
const settledSince = `(o.updated_at + CASE WHEN o.revision > 1 THEN interval '1 minute' ELSE '0' END)`

const selectOverLimits = `
	WITH own AS (
		SELECT c.* FROM claims c, coupons o WHERE o.id = $1 AND c.coupon_id = $1 AND c.holds AND c.claimed_at >= date_trunc('milliseconds', ` + settledSince + `)
			AND (o."group" <> '' OR o.rounds IS NOT NULL OR o.detailed)
	), plan AS (
		SELECT rounds, rounds ->> 'time_zone' AS zone, to_timestamp((schedule ->> 'since')::numeric / 1000) AS since,
			(schedule #>> '{earlier,allowance}')::bigint AS earlier, greatest(now(), (SELECT max(claimed_at) FROM own)) AS until
		FROM coupons WHERE id = $1 AND rounds IS NOT NULL
	), starts AS (
		SELECT coalesce(array_agg(start ORDER BY start), '{}') AS times FROM plan,
			generate_series(since::date - 2, until::date + 2, interval '1 day') day, jsonb_array_elements_text(rounds -> 'at') clock,
			LATERAL (SELECT day::date + clock::time AS wall) w, -- of a time that the clocks show twice, the first showing counts
			LATERAL (SELECT least(wall AT TIME ZONE zone, (wall - interval '1 hour') AT TIME ZONE zone + interval '1 hour') AS start) s
		WHERE start BETWEEN since AND until AND coalesce(lower(rounds ->> 'days') ~ ('"' || to_char(day, 'dy') || '|\[\]'), true)
	)
	SELECT '', 0, format('%s units are in claims, and the rounds so far allow %s', claimed, allowed) FROM (
		SELECT (SELECT count(*) FROM claims WHERE coupon_id = $1 AND holds) AS claimed,
			earlier + (rounds ->> 'units')::bigint * cardinality(times) AS allowed FROM plan, starts
	) totals WHERE claimed > allowed AND EXISTS (SELECT FROM own)
	UNION ALL
	SELECT user_id, max(id), format('the user has %s claims of one round', count(*)) FROM own, plan, starts
	WHERE claimed_at >= times[1] AND user_limit < 255 -- which marks what staff gave past the limits
	GROUP BY user_id, width_bucket(claimed_at, times), rounds HAVING count(*) > (rounds ->> 'per_user_limit')::int
	UNION ALL
	SELECT own.user_id, own.id, format('the user also holds coupon %s of the same group', o.id) FROM own, LATERAL (
		SELECT coupon_id, claimed_at FROM claims WHERE user_id = own.user_id AND holds AND status <> 'cancelled' AND coupon_id <> $1 OFFSET 0
	) other JOIN coupons o ON o.id = other.coupon_id
	WHERE own.status <> 'cancelled' AND o."group" = (SELECT nullif("group", '') FROM coupons WHERE id = $1)
		AND other.claimed_at >= date_trunc('milliseconds', ` + settledSince + `)
	UNION ALL
	SELECT user_id, id, 'its code had expired when it was claimed' FROM own
	WHERE claimed_at >= (SELECT valid_until FROM codes WHERE coupon_id = $1 AND unit = own.unit)
	LIMIT $2`

// checkLimits works the rounds out afresh, and looks at groups and at codes that expire.
func (in *inspection) checkLimits(ctx context.Context) error {
	return in.findBy(ctx, OverLimit, selectOverLimits)
}

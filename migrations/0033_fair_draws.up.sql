SELECT lock_gently('coupons');

ALTER TABLE coupons ADD public_value_source text NOT NULL DEFAULT '';
ALTER TABLE lines ADD frozen_at timestamptz; -- null until then, and for what an earlier release froze

-- An empty draw that was postponed is renewed, or its entrants would be served as they arrive.
WITH renewed AS (
    UPDATE lines SET early = NULL, drawn = NULL
    WHERE numbered = 0 AND early IS NOT NULL
        AND coupon_id IN (SELECT id FROM coupons WHERE allocation IN ('line', 'raffle') AND starts_at > now() AND archived_at IS NULL)
    RETURNING coupon_id
) UPDATE draws SET secret = encode(sha256(uuid_send(gen_random_uuid()) || uuid_send(gen_random_uuid())), 'hex'),
    public_value = NULL, entries = NULL, digest = NULL
WHERE coupon_id IN (SELECT coupon_id FROM renewed);

-- What a waiting list has won counts toward per_ip_limit.
UPDATE claims c SET address = e.address FROM entries e JOIN coupons k ON k.id = e.coupon_id
WHERE c.id = e.claim_id AND e.status = 'won' AND e.address IS NOT NULL AND k.allocation = 'waitlist' AND k.archived_at IS NULL;

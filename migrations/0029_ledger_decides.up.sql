-- Builds up to format 2 accept any later schema. They read its version under this name, and now fail there.
DROP TABLE IF EXISTS schema_migrations;
CREATE FUNCTION refuse_earlier_build() RETURNS TABLE (version bigint, dirty boolean) LANGUAGE plpgsql AS $$
BEGIN
    RAISE EXCEPTION 'a later release of Doorbuster has upgraded this database, and this build cannot use it';
END $$;
CREATE VIEW schema_migrations AS SELECT * FROM refuse_earlier_build();

-- What is left of the upgrade for each coupon that it found. Nothing starts while there is a row.
CREATE TABLE upgrade_tasks (
    coupon_id  text COLLATE "C" PRIMARY KEY,
    hand_ins   bytea[] NOT NULL, -- queue entries of claims that Redis had lost
    marks      jsonb NOT NULL,   -- spans of units whose codes may have been shown
    unkeyed    boolean NOT NULL  -- some of its codes lack their loose key
);
INSERT INTO upgrade_tasks SELECT l.coupon_id,
    ARRAY(SELECT unnest(entries) FROM (SELECT * FROM hand_ins h WHERE h.coupon_id = l.coupon_id ORDER BY generation DESC, id) h),
    (SELECT coalesce(jsonb_agg(span), '[]') FROM marks m, jsonb_array_elements(nullif(spans, 'null')) span WHERE m.coupon_id = l.coupon_id),
    EXISTS (SELECT FROM batches b WHERE b.coupon_id = l.coupon_id AND keyed < size)
FROM layouts l;
DROP TABLE hand_ins, marks, witnesses;
DROP SEQUENCE roll_calls;
ALTER TABLE batches DROP keyed;

-- Redis is rebuilt, so no op is needed any more. Some have codes in them.
DELETE FROM shard_ops;
ALTER TABLE shards
    ADD restriction bigint NOT NULL DEFAULT 0, -- the last op that may allow less than was allowed before it
    ADD cutoff bigint NOT NULL DEFAULT 0;      -- the drain rejects the claims of entries from before this op

-- The sequence of each shard's last entry that was drained. It is apart from shards, so that no drain waits for an edit.
CREATE TABLE shard_drains (
    coupon_id text COLLATE "C" NOT NULL,
    shard     integer NOT NULL,
    sequence  bigint NOT NULL,
    PRIMARY KEY (coupon_id, shard)
) WITH (fillfactor = 50);

-- A list's version rises with each change, and a coupon names the least that may admit a claim.
ALTER TABLE audiences ALTER version TYPE bigint USING 1;
ALTER TABLE coupons DROP reveal, ADD list_versions jsonb NOT NULL DEFAULT '{}';

-- The counts now cover every claim.
DELETE FROM claim_counts WHERE coupon_id IN (SELECT coupon_id FROM uncounted);
INSERT INTO claim_counts SELECT coupon_id, 0, count(*), count(*) FILTER (WHERE status = 'held')
FROM claims WHERE holds AND coupon_id IN (SELECT coupon_id FROM uncounted) GROUP BY coupon_id;
DROP TABLE uncounted;

-- The history now has every payment, redemption and cancellation. A cancelled claim's
-- order has paid for it, if the history says that this order did not cancel it.
INSERT INTO claim_events (claim_id, at, event, order_ref)
SELECT c.id, e.at, e.event, e.order_ref FROM claims c, LATERAL (VALUES
    (1, c.confirmed_at, 'paid', c.order_ref, c.order_ref IS NOT NULL AND (c.status <> 'cancelled' OR EXISTS (
        SELECT FROM claim_events s WHERE s.claim_id = c.id AND s.at = c.ended_at AND s.order_ref IS DISTINCT FROM c.order_ref)), '{paid,granted}'::text[]),
    (2, c.redeemed_at, 'redeemed', c.redeemed_for, true, '{redeemed}'),
    (3, c.ended_at, 'cancelled', c.order_ref, c.status = 'cancelled', '{cancelled,replaced,rolled_back}')
) e (n, at, event, order_ref, happened, stored_as)
WHERE e.at IS NOT NULL AND e.happened AND NOT EXISTS (
    SELECT FROM claim_events s WHERE s.claim_id = c.id AND s.event = ANY (e.stored_as) AND (s.at = e.at OR e.event = 'paid'))
ORDER BY e.n;
DROP TABLE history_start;

-- A claim that a checkout made had 16 zeros and its order for a key. Now that is a digest like any other.
ALTER TABLE claims ADD by_checkout boolean NOT NULL DEFAULT false;
UPDATE claims SET by_checkout = true, idempotency_key = substring(sha256(substring(idempotency_key FROM 16)) FOR 16)
WHERE length(idempotency_key) > 16;

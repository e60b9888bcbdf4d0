SELECT lock_gently('claims', 'SHARE ROW EXCLUSIVE');

-- A coupon's rows add up to its claims that have a unit, and those that await payment.
-- Each session writes a row of its own, so that none waits for another; the worker
-- folds them into that of session 0. Triggers do it, so that every build counts.
CREATE TABLE claim_counts (
    coupon_id text COLLATE "C" NOT NULL,
    session   integer NOT NULL,
    claimed   bigint NOT NULL,
    held      bigint NOT NULL,
    PRIMARY KEY (coupon_id, session)
) WITH (fillfactor = 70);
CREATE INDEX claim_counts_unfolded ON claim_counts (coupon_id) WHERE session <> 0;

-- The argument is 1 for rows that have come, and -1 for rows that have gone.
CREATE FUNCTION count_claims() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    sign integer := TG_ARGV[0];
BEGIN
    INSERT INTO claim_counts AS c
    SELECT coupon_id, pg_backend_pid(), sign * count(*), sign * count(*) FILTER (WHERE status = 'held') FROM changed WHERE holds GROUP BY coupon_id
    ON CONFLICT (coupon_id, session) DO UPDATE SET claimed = c.claimed + excluded.claimed, held = c.held + excluded.held;
    RETURN NULL;
END $$;
CREATE TRIGGER count_inserted AFTER INSERT ON claims REFERENCING NEW TABLE AS changed EXECUTE FUNCTION count_claims('1');
CREATE TRIGGER count_updated AFTER UPDATE ON claims REFERENCING NEW TABLE AS changed EXECUTE FUNCTION count_claims('1');
CREATE TRIGGER count_replaced AFTER UPDATE ON claims REFERENCING OLD TABLE AS changed EXECUTE FUNCTION count_claims('-1');
CREATE TRIGGER count_deleted AFTER DELETE ON claims REFERENCING OLD TABLE AS changed EXECUTE FUNCTION count_claims('-1');

-- Only the unpaid orders are counted here, through their index, since the drain waits
-- meanwhile. The other claims of these coupons are counted later, once.
SET LOCAL enable_seqscan = off;
INSERT INTO claim_counts SELECT coupon_id, 0, 0, count(*) FROM claims WHERE status = 'held' GROUP BY coupon_id;
CREATE TABLE uncounted (coupon_id text COLLATE "C" PRIMARY KEY);
INSERT INTO uncounted SELECT id FROM coupons;

-- How a coupon is laid out in Redis. Its row orders all changes to live stock:
--   FOR KEY SHARE      the drain, while it records claims of this generation
--   FOR NO KEY UPDATE  whoever numbers ops
--   FOR UPDATE         a reconcile, while it raises the generation
CREATE TABLE layouts (
    coupon_id  text COLLATE "C" PRIMARY KEY REFERENCES coupons,
    generation bigint NOT NULL DEFAULT 0,
    shards     integer NOT NULL DEFAULT 0,
    sold_out   boolean NOT NULL DEFAULT false,
    suspect    boolean NOT NULL DEFAULT false, -- Redis contradicted the ledger
    UNIQUE (coupon_id, generation)
);

CREATE TABLE shards (
    coupon_id text COLLATE "C" NOT NULL REFERENCES layouts,
    shard     integer NOT NULL,
    last_op   bigint NOT NULL DEFAULT 0,
    released  bigint NOT NULL DEFAULT 0, -- the sequence of its last release that was drained
    PRIMARY KEY (coupon_id, shard)
);

-- Changes to live stock that are committed and may not be in Redis yet.
CREATE TABLE shard_ops (
    coupon_id  text COLLATE "C" NOT NULL,
    generation bigint NOT NULL,
    shard      integer NOT NULL,
    number     bigint NOT NULL,
    op         json NOT NULL,
    created_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    PRIMARY KEY (coupon_id, generation, shard, number)
);

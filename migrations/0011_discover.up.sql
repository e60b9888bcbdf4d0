-- The days that are over. A day on which nothing happened has no row.
CREATE TABLE traffic (
    coupon_id text COLLATE "C" NOT NULL,
    day       date NOT NULL,
    views     bigint NOT NULL,
    visitors  bigint NOT NULL,
    attempts  bigint NOT NULL,
    PRIMARY KEY (coupon_id, day)
);

-- A coupon without stores has no row.
CREATE TABLE store_lists (
    coupon_id text COLLATE "C" PRIMARY KEY REFERENCES coupons,
    version   uuid NOT NULL DEFAULT gen_random_uuid(), -- names the list's copy in Redis
    stores    jsonb NOT NULL
);

-- A wish that is not notified is also the delayed job that sends its notice.
CREATE TABLE wishes (
    user_id   text COLLATE "C" NOT NULL,
    coupon_id text COLLATE "C" NOT NULL,
    wished_at timestamptz NOT NULL,
    notified  boolean NOT NULL DEFAULT false,
    PRIMARY KEY (user_id, coupon_id)
);
CREATE INDEX wishes_waiting ON wishes (coupon_id) WHERE NOT notified;

-- A coupon's count is spread over stripes, so that a crowd does not queue for one row.
CREATE TABLE wish_counts (
    coupon_id text COLLATE "C" NOT NULL,
    stripe    smallint NOT NULL,
    wishes    bigint NOT NULL,
    PRIMARY KEY (coupon_id, stripe)
);

CREATE TABLE check_ins (
    user_id text COLLATE "C" NOT NULL,
    day     date NOT NULL,
    PRIMARY KEY (user_id, day)
);

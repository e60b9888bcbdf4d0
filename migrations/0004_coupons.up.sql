CREATE TABLE coupons (
    id             text COLLATE "C" PRIMARY KEY,
    name           text NOT NULL,
    description    text NOT NULL,
    metadata       json NOT NULL,
    kind           text NOT NULL CHECK (kind IN ('codes', 'counted')),
    case_sensitive boolean NOT NULL,
    starts_at      timestamptz,
    ends_at        timestamptz,
    paused         boolean NOT NULL,
    valid_until    timestamptz,
    per_user_limit integer NOT NULL CHECK (per_user_limit BETWEEN 1 AND 100),
    reveal         text NOT NULL CHECK (reveal IN ('instant', 'confirmed')),
    shards         integer NOT NULL CHECK (shards BETWEEN 1 AND 64),
    points_cost    bigint NOT NULL CHECK (points_cost >= 0),
    hold_seconds   bigint NOT NULL CHECK (hold_seconds >= 0),
    per_ip_limit   integer,
    max_rate       integer,
    audience       jsonb,
    claim_via      text NOT NULL CHECK (claim_via IN ('any', 'service')),
    listed         boolean NOT NULL,
    low_stock      bigint,
    revision       bigint NOT NULL DEFAULT 1,
    created_at     timestamptz NOT NULL DEFAULT now(),
    updated_at     timestamptz NOT NULL DEFAULT now(),
    archived_at    timestamptz
);

-- A batch owns the units first_unit .. first_unit + size - 1, also once it is deleted.
CREATE TABLE batches (
    id         bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    coupon_id  text COLLATE "C" NOT NULL REFERENCES coupons,
    first_unit bigint NOT NULL,
    size       bigint NOT NULL CHECK (size > 0),
    online     boolean NOT NULL DEFAULT false,
    revision   bigint NOT NULL DEFAULT 0, -- how often it went online or offline
    kept       bigint,                    -- once deleted: the units that claims still hold
    created_at timestamptz NOT NULL DEFAULT now(),
    deleted_at timestamptz,
    UNIQUE (coupon_id, first_unit),
    CHECK (NOT online OR deleted_at IS NULL)
);

-- No foreign key here or on claims: each would cost a look-up per row, and
-- coupons are never deleted under them.
CREATE TABLE codes (
    unit      bigint NOT NULL,
    coupon_id text COLLATE "C" NOT NULL,
    code      text COLLATE "C" NOT NULL,
    lookup    text COLLATE "C" NOT NULL, -- the code with its case folded
    variant   text COLLATE "C" NOT NULL, -- the code itself if its coupon is case-sensitive, else empty
    PRIMARY KEY (coupon_id, unit),
    UNIQUE (lookup, variant)
);

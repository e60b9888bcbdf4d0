SELECT lock_gently('layouts');

-- While entrants of a waiting list wait, its stock is theirs.
ALTER TABLE layouts ADD entrants_wait boolean NOT NULL DEFAULT false;

-- One row for each coupon that takes entries. Its lock puts all their changes in order.
CREATE TABLE lines (
    coupon_id text COLLATE "C" PRIMARY KEY,
    numbered  bigint NOT NULL DEFAULT 0,      -- the last entry's number
    entrants  bigint NOT NULL DEFAULT 0,      -- entries that are not withdrawn
    early     bigint,                         -- once frozen: the last number that is in time for the draw
    drawn     bigint,                         -- once drawn: the positions that the draw has filled
    passed    bigint NOT NULL DEFAULT 0,      -- nobody waits at this position or before it
    serving   bigint NOT NULL DEFAULT 0,      -- the last position that had its turn
    told      bigint NOT NULL DEFAULT 0,      -- those up to here have heard that the stock ran out
    calling   boolean NOT NULL DEFAULT false, -- claims may be on their way for entries that wait
    next_at   timestamptz NOT NULL DEFAULT now(), -- no turn comes sooner, by max_rate
    active    boolean GENERATED ALWAYS AS (drawn IS NULL OR passed < drawn + numbered - early) STORED
) WITH (fillfactor = 50);
CREATE INDEX lines_active ON lines (coupon_id) WHERE active;

CREATE TABLE entries (
    number     bigint NOT NULL, -- in the order of arrival; entering again gives a new one
    entered_at timestamptz NOT NULL,
    in_draw    boolean NOT NULL, -- it never changes once the line is frozen
    coupon_id  text COLLATE "C" NOT NULL,
    user_id    text COLLATE "C" NOT NULL,
    id         text COLLATE "C" NOT NULL, -- 128 random bits
    status     text COLLATE "C" NOT NULL CHECK (status IN ('waiting', 'won', 'lost', 'skipped', 'withdrawn')),
    reason     text,
    address    bigint,
    claim_id   bigint, -- chosen before the claim is tried, so that the ledger takes only one
    PRIMARY KEY (user_id, coupon_id)
);
CREATE UNIQUE INDEX entries_in_order ON entries (coupon_id, number);
CREATE INDEX entries_by_address ON entries (address) WHERE address IS NOT NULL;

CREATE TABLE draws (
    coupon_id    text COLLATE "C" PRIMARY KEY,
    secret       text NOT NULL,
    public_value text,
    entries      bigint, -- these two once the list is made
    digest       text
);
CREATE FUNCTION draw_key(secret text, public_value text, entry text) RETURNS bytea LANGUAGE sql STABLE
    RETURN sha256(convert_to(secret || ':' || coalesce(public_value, '') || ':' || entry, 'UTF8'));

-- The public list of a draw's entries, in parts by the first two digits of their ids.
CREATE TABLE draw_lists (
    coupon_id text COLLATE "C" NOT NULL,
    part      text COLLATE "C" NOT NULL,
    ids       text NOT NULL,
    PRIMARY KEY (coupon_id, part)
);
ALTER TABLE draw_lists ALTER ids SET STORAGE EXTERNAL;

-- The order that was drawn, 64 positions to a row, so that a draw changes no entry.
CREATE TABLE draw_places (
    coupon_id      text COLLATE "C" NOT NULL,
    first_position bigint NOT NULL,
    first_key      bytea NOT NULL,
    users          text[] COLLATE "C" NOT NULL,
    PRIMARY KEY (coupon_id, first_position),
    UNIQUE (coupon_id, first_key)
);

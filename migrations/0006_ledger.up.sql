-- The ledger: one row per claim, rejected ones too.
CREATE TABLE claims (
    id              bigint PRIMARY KEY,
    unit            bigint NOT NULL,
    claimed_at      timestamptz NOT NULL,
    confirmed_at    timestamptz,
    slot            smallint NOT NULL,
    user_limit      smallint NOT NULL, -- the coupon's limit when the claim was made
    holds           boolean NOT NULL,  -- it has its unit and its slot
    shown           boolean NOT NULL,  -- its code may have been seen, so it holds for good
    coupon_id       text COLLATE "C" NOT NULL,
    user_id         text COLLATE "C" NOT NULL,
    status          text COLLATE "C" NOT NULL,
    reason          text,
    points          bigint,
    idempotency_key bytea,
    address         bigint,
    expires_at      timestamptz,
    extended_from   timestamptz, -- its first expires_at, once that was extended
    redeemed_at     timestamptz,
    ended_at        timestamptz,
    order_ref       text, -- the shop's order that paid for or cancelled it
    redeemed_for    text, -- the shop's order at whose checkout it was used
    CONSTRAINT within_limit CHECK (slot >= 0 AND slot < user_limit),
    CONSTRAINT holds_by_status CHECK (CASE status
        WHEN 'confirmed' THEN holds WHEN 'held' THEN holds WHEN 'redeemed' THEN holds
        WHEN 'cancelled' THEN holds = shown
        WHEN 'rejected' THEN NOT holds WHEN 'expired' THEN NOT holds
        ELSE false END)
);

-- These two are the promise that nothing is oversold, whatever Redis does.
CREATE UNIQUE INDEX claims_one_per_unit ON claims (coupon_id, unit) WHERE holds;
CREATE UNIQUE INDEX claims_one_per_slot ON claims (user_id, coupon_id, slot) WHERE holds;

CREATE INDEX claims_by_time ON claims (coupon_id, claimed_at, id);
CREATE INDEX claims_over_by_user ON claims (user_id) WHERE NOT holds;
CREATE INDEX claims_over_by_unit ON claims (coupon_id, unit) WHERE NOT holds;
CREATE INDEX claims_due ON claims (expires_at) WHERE status = 'held';
CREATE INDEX claims_by_address ON claims (coupon_id, address) WHERE address IS NOT NULL AND holds;

-- A row proves to its waiter that the barrier was drained.
CREATE TABLE barriers (
    token      text PRIMARY KEY,
    created_at timestamptz NOT NULL DEFAULT now()
);

-- Queue entries that could not be recorded.
CREATE TABLE dead_letters (
    id         bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    lane       integer NOT NULL,
    entry      bytea NOT NULL,
    cause      text NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now()
);
CREATE UNIQUE INDEX dead_letters_once ON dead_letters (sha256(entry));

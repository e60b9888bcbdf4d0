-- The users' inboxes.
CREATE TABLE notices (
    id         bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    user_id    text COLLATE "C" NOT NULL,
    key        text COLLATE "C", -- makes sending safe to repeat
    kind       text NOT NULL,
    coupon_id  text COLLATE "C" NOT NULL,
    claim_id   bigint NOT NULL, -- zero if it is about no claim
    text       text NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    read       boolean NOT NULL DEFAULT false,
    UNIQUE (user_id, key)
);
CREATE INDEX notices_by_user ON notices (user_id, id);

-- One row: the random key with which every instance signs the tickets of event streams.
CREATE TABLE ticket_key (
    single boolean PRIMARY KEY DEFAULT true CHECK (single),
    key    bytea NOT NULL
);
INSERT INTO ticket_key (key) VALUES (uuid_send(gen_random_uuid()) || uuid_send(gen_random_uuid()));

CREATE TABLE webhooks (
    id          bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    url         text NOT NULL,
    description text NOT NULL,
    events      text[] NOT NULL,
    batch_size  integer NOT NULL CHECK (batch_size > 0),
    paused      boolean NOT NULL,
    secret      text NOT NULL,
    since       bigint NOT NULL,                    -- the feed's head when it was created
    failures    integer NOT NULL DEFAULT 0,         -- rounds in a row in which nothing got through
    dropped     bigint NOT NULL DEFAULT 0,          -- events that were removed undelivered
    rests_until timestamptz NOT NULL DEFAULT now(), -- a sender's lease, or the back-off after a failed round
    created_at  timestamptz NOT NULL DEFAULT now()
);

-- A delivery is one batch of events for one webhook. Its body never changes.
CREATE TABLE webhook_deliveries (
    id              bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    webhook_id      bigint NOT NULL REFERENCES webhooks ON DELETE CASCADE,
    body            bytea NOT NULL,
    events          integer NOT NULL,
    status          text NOT NULL DEFAULT 'pending' CHECK (status IN ('pending', 'delivered', 'failed')),
    attempts        integer NOT NULL DEFAULT 0,
    created_at      timestamptz NOT NULL DEFAULT now(),
    queued_at       timestamptz NOT NULL DEFAULT now(), -- a replay starts it anew
    next_attempt_at timestamptz DEFAULT now(),
    last_attempt_at timestamptz,
    last_status     integer NOT NULL DEFAULT 0,
    last_error      text NOT NULL DEFAULT '',
    CHECK ((status = 'pending') = (next_attempt_at IS NOT NULL))
);
CREATE INDEX webhook_deliveries_in_order ON webhook_deliveries (webhook_id, id);
CREATE INDEX webhook_deliveries_due ON webhook_deliveries (webhook_id, next_attempt_at, id) WHERE status = 'pending';

-- How a coupon's stock stood at the last look, so that each crossing is told once.
CREATE TABLE stock_marks (
    coupon_id   text COLLATE "C" PRIMARY KEY,
    claimed     bigint NOT NULL DEFAULT 0,
    last_claim  bigint NOT NULL DEFAULT 0, -- the claim that last sold it out
    looks       bigint NOT NULL DEFAULT 0,
    watch_until timestamptz                -- null once its stock has come to rest
);
CREATE INDEX stock_marks_watched ON stock_marks (watch_until) WHERE watch_until IS NOT NULL;

-- What was done to a claim after it was recorded. The claim's own row has only the last of each.
CREATE TABLE claim_events (
    claim_id    bigint NOT NULL,
    at          timestamptz NOT NULL,
    sequence    bigint GENERATED ALWAYS AS IDENTITY,
    other_claim bigint,
    event       text NOT NULL,
    order_ref   text COLLATE "C",
    actor       text, -- the name of a staff key; NULL for the shop's backend
    reason      text,
    PRIMARY KEY (claim_id, at, event)
);
CREATE INDEX claim_events_by_order ON claim_events (order_ref) WHERE order_ref IS NOT NULL;

-- One row. The claims of coupons from before it may have orders that claim_events lacks.
CREATE TABLE history_start AS SELECT now() AS at;

-- The requests that came with an Idempotency-Key and were carried out.
CREATE TABLE requests (
    key     bytea PRIMARY KEY,
    content bytea NOT NULL, -- a digest of what was asked
    answer  json NOT NULL,
    at      timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX requests_by_age ON requests (at);

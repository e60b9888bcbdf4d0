-- Who did what. A row is written in the transaction of its change.
CREATE TABLE actions (
    id        bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    at        timestamptz NOT NULL DEFAULT clock_timestamp(),
    actor     text NOT NULL,
    action    text NOT NULL,
    coupon_id text COLLATE "C",
    detail    text NOT NULL
);
CREATE INDEX actions_by_coupon ON actions (coupon_id, id);

-- Keys that the owner has issued. Only a digest of each is kept.
CREATE TABLE admin_keys (
    id         bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    name       text NOT NULL,
    role       text NOT NULL CHECK (role IN ('viewer', 'editor')),
    digest     bytea NOT NULL UNIQUE,
    created_at timestamptz NOT NULL DEFAULT now(),
    revoked_at timestamptz
);
CREATE UNIQUE INDEX admin_keys_name ON admin_keys (name) WHERE revoked_at IS NULL;

-- One row: the last epoch given to a Redis server to count fencing tokens in.
CREATE TABLE lock_epoch (
    single boolean PRIMARY KEY DEFAULT true CHECK (single),
    epoch  bigint NOT NULL
);
INSERT INTO lock_epoch (epoch) VALUES (0);

-- The token of the latest writer of each lock. Holds with a lower one are refused.
CREATE TABLE lock_fences (
    name  text PRIMARY KEY,
    token bigint NOT NULL
);

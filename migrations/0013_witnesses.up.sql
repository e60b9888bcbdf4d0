-- The APIs that acknowledge claims before the ledger has them.
CREATE TABLE witnesses (
    id       text PRIMARY KEY,
    version  bigint NOT NULL, -- rises with each report, so that a late one changes nothing
    answered bigint NOT NULL  -- the last roll call that it has acted on
) WITH (fillfactor = 50);
CREATE SEQUENCE roll_calls;
SELECT nextval('roll_calls');

-- The units that a witness has shown and not seen recorded, or is about to show.
CREATE TABLE marks (
    coupon_id  text COLLATE "C" NOT NULL,
    generation bigint NOT NULL,
    witness    text NOT NULL REFERENCES witnesses ON DELETE CASCADE,
    spans      jsonb NOT NULL,
    PRIMARY KEY (coupon_id, generation, witness)
) WITH (fillfactor = 50);

-- Claims that Redis may have lost, as queue entries. The next reconcile records them.
CREATE TABLE hand_ins (
    id         bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    coupon_id  text COLLATE "C" NOT NULL,
    generation bigint NOT NULL,
    entries    bytea[] NOT NULL
);

-- Units that may have been shown although no claim has them. No row spans two batches.
CREATE TABLE set_aside (
    coupon_id  text COLLATE "C" NOT NULL,
    first_unit bigint NOT NULL,
    size       bigint NOT NULL CHECK (size > 0),
    PRIMARY KEY (coupon_id, first_unit)
);

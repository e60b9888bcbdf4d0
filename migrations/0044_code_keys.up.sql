-- The keys that stored secrets may be under, by their ids. The empty id stands for plain text. New values are stored
-- under the current key. No key is in the database.
CREATE TABLE code_keys (
    id      text COLLATE "C" PRIMARY KEY,
    current boolean NOT NULL
);
CREATE UNIQUE INDEX code_keys_current ON code_keys (current) WHERE current;
INSERT INTO code_keys VALUES ('', true);

-- Under a key, lookup, variant, loose and unpadded are keyed hashes of the texts that they otherwise hold.
ALTER TABLE codes ADD unpadded text COLLATE "C"; -- the loose key without its leading zeros; NULL unless it is a number that has some
UPDATE codes SET unpadded = substring(coalesce(loose, lookup) FROM '^0+([1-9][0-9]*|0)$') WHERE coalesce(loose, lookup) ~ '^0[0-9]+$';
CREATE INDEX codes_by_unpadded ON codes (unpadded) WHERE unpadded IS NOT NULL;

-- One row: the key of the hashes of addresses that reports show. Unlike the erasure's key it is never used in SQL, so it can be sealed.
CREATE TABLE address_key (
    single boolean PRIMARY KEY DEFAULT true CHECK (single),
    key    bytea NOT NULL DEFAULT uuid_send(gen_random_uuid()) || uuid_send(gen_random_uuid())
);
INSERT INTO address_key DEFAULT VALUES;

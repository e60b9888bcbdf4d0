-- Only uploads wait while the table is read for this: a sale does not write to it.
SELECT lock_gently('codes', 'SHARE');

CREATE INDEX codes_by_loose ON codes (loose) WHERE loose IS NOT NULL;

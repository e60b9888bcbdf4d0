SELECT lock_gently('codes');

ALTER TABLE codes
    ADD details jsonb,
    ADD valid_until timestamptz,
    ADD loose text COLLATE "C"; -- what is left of the code however it is typed; NULL if that is its lookup

-- Codes that have expired unclaimed are kept off sale in the same way as those in doubt, but for good.
ALTER TABLE set_aside ADD expired boolean NOT NULL DEFAULT false;

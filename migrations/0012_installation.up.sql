-- One row: the random part of the name by which a Redis knows whose it is.
CREATE TABLE installation (
    single boolean PRIMARY KEY DEFAULT true CHECK (single),
    id     uuid NOT NULL DEFAULT gen_random_uuid()
);
INSERT INTO installation DEFAULT VALUES;

-- A migration that waited for a table behind a long transaction would make the whole sale
-- wait behind itself. This asks for the lock only briefly, again and again. Call it
-- first, and for one table only.
CREATE FUNCTION lock_gently(name regclass, mode text DEFAULT 'ACCESS EXCLUSIVE') RETURNS void
LANGUAGE plpgsql SET lock_timeout = '100ms' AS $$
BEGIN
    LOOP
        BEGIN
            EXECUTE format('LOCK TABLE %s IN %s MODE', name, mode);
            RETURN;
        EXCEPTION WHEN lock_not_available THEN
            PERFORM pg_sleep(0.9);
        END;
    END LOOP;
END $$;

-- An era is the time for which one run of one PostgreSQL server has kept the ledger. A database can go back
-- in time only between two eras, so nothing is committed in a new one until it has been compared with Redis.
ALTER TABLE installation
    ADD era         bigint NOT NULL DEFAULT 0, -- its number is a token: no copy of the database picks the same
    ADD server      text,                      -- this_server() in that era; NULL until a program has used the database
    ADD lineage     text,                      -- this_lineage() in that era
    ADD state       text NOT NULL DEFAULT 'running' CHECK (state IN ('running', 'stopped', 'replaying')),
    ADD cause       text NOT NULL DEFAULT '',  -- of the last stop
    ADD lost_after  timestamptz,               -- the last change that the ledger had at that stop
    ADD losses      jsonb,                     -- what a resume found after that stop
    ADD resumed_era bigint NOT NULL DEFAULT 0, -- the era that the last resume began
    ADD id_floor    bigint NOT NULL DEFAULT 0; -- the prefixes and windows of ids that every namespace has skipped

-- How far the feed had come when each era ended.
CREATE TABLE past_eras (
    era         bigint PRIMARY KEY,
    position    bigint NOT NULL,
    last_change timestamptz -- NULL for an era that only Redis has seen
);

-- A claim that was unpaid at a resume may have been paid, and its code shown, in the time that was lost.
ALTER TABLE claims ADD doubtful boolean NOT NULL DEFAULT false;

-- A dump holds no rows of a materialized view: a restore computes them anew, as its last step. Object ids
-- would not do, since two new servers that restore a dump in the same steps give out the same ones.
CREATE MATERIALIZED VIEW incarnation AS SELECT gen_random_uuid() AS token;

-- A restored dump has a new token, a clone on the same server a new object id,
-- and every other kind of copy or standby a server that started at another time.
CREATE FUNCTION this_database() RETURNS text LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (SELECT oid || ':' || token FROM pg_database, incarnation WHERE datname = current_database());
END $$;
CREATE FUNCTION this_server() RETURNS text LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN this_database() || ':' || extract(epoch FROM pg_postmaster_start_time());
END $$;

-- The lineage survives a restart or a crash, but neither a restored dump nor a promotion, which starts a timeline.
CREATE FUNCTION this_lineage() RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    RETURN this_database() || ':' || left(pg_walfile_name(pg_current_wal_lsn()), 8);
EXCEPTION WHEN OTHERS THEN -- Aurora tells no timeline
    RETURN this_database();
END $$;

-- Fails unless the ledger may be written. despite_stop is for what cannot sell a unit or use a code.
CREATE FUNCTION require_era(despite_stop boolean) RETURNS boolean LANGUAGE plpgsql STABLE AS $$
DECLARE
    unchecked boolean;
    stopped boolean;
BEGIN
    SELECT server <> this_server(), state = 'stopped' INTO unchecked, stopped FROM installation;
    IF NOT FOUND OR unchecked THEN -- the table is empty while a dump is loaded
        RAISE 'PostgreSQL has restarted or been replaced, and has not been compared with Redis yet' USING ERRCODE = 'DB001';
    ELSIF stopped AND NOT despite_stop AND current_setting('doorbuster.resuming', true) IS DISTINCT FROM 'on' THEN
        RAISE 'PostgreSQL may have gone back in time; run doorbuster resume' USING ERRCODE = 'DB001';
    END IF;
    RETURN true;
END $$;

-- Every change of a claim has a row in the feed, so the feed guards them all.
CREATE OR REPLACE FUNCTION feed_take_position() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    PERFORM require_era(NEW.topic = 'progress');
    PERFORM pg_advisory_xact_lock(1, 0);
    UPDATE feed SET position = nextval('feed_positions') WHERE id = NEW.id;
    RETURN NULL;
END $$;

-- The feed's position says how far the ledger has come. So these changes, which no reader needs, get an empty row too.
CREATE FUNCTION note_progress() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO feed (topic, payload) VALUES ('progress', '');
    RETURN NULL;
END $$;
CREATE TRIGGER note_progress AFTER INSERT ON actions EXECUTE FUNCTION note_progress();
CREATE TRIGGER note_progress AFTER INSERT ON entries EXECUTE FUNCTION note_progress();
CREATE TRIGGER note_progress AFTER INSERT ON id_prefixes EXECUTE FUNCTION note_progress();
CREATE TRIGGER note_progress AFTER INSERT ON id_windows EXECUTE FUNCTION note_progress();

-- A reconcile would replace what Redis knows by what the ledger has left.
CREATE FUNCTION guard_generation() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    PERFORM require_era(false);
    RETURN NULL;
END $$;
CREATE TRIGGER guard_generation BEFORE UPDATE OF generation ON layouts EXECUTE FUNCTION guard_generation();

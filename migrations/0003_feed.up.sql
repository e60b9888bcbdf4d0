-- The feed: one row per drained run or state change, readable in commit order.
CREATE TABLE feed (
    id         bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    position   bigint,
    topic      text NOT NULL,
    payload    bytea NOT NULL,
    created_at timestamptz NOT NULL DEFAULT clock_timestamp()
);
ALTER TABLE feed ALTER COLUMN payload SET STORAGE EXTERNAL;
CREATE UNIQUE INDEX feed_position ON feed (position) WHERE position IS NOT NULL;
CREATE SEQUENCE feed_positions;

-- Sequence order is not commit order. So a row takes its position while its
-- transaction commits, under a lock that is held until the commit is visible.
CREATE FUNCTION feed_take_position() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_advisory_xact_lock(1, 0);
    UPDATE feed SET position = nextval('feed_positions') WHERE id = NEW.id;
    RETURN NULL;
END $$;

CREATE CONSTRAINT TRIGGER take_position AFTER INSERT ON feed
    DEFERRABLE INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION feed_take_position();

-- How far each durable reader has come.
CREATE TABLE feed_cursors (
    reader   text PRIMARY KEY,
    position bigint NOT NULL
);

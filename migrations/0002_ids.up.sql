-- Shuffled ids: every prefix below next_prefix belongs to one instance, for good.
CREATE TABLE id_prefixes (
    namespace   text PRIMARY KEY,
    next_prefix bigint NOT NULL
);

-- Ordered ids: the newest window of each namespace, the stride that divides it,
-- and the slots already given out in it. Older windows are closed for good.
CREATE TABLE id_windows (
    namespace text PRIMARY KEY,
    newest    bigint NOT NULL,
    stride    integer NOT NULL CHECK (stride > 0),
    taken     integer[] NOT NULL CHECK (0 <= ALL (taken) AND stride > ALL (taken))
);

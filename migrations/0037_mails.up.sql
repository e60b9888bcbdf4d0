-- The outbox, and the record of what was sent. A row only names a claim or an entry: the words, and the code, are read as it is sent.
CREATE TABLE mails (
    id         bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    key        text NOT NULL UNIQUE,         -- the Message-ID before its @; the same news always has the same key
    user_id    text COLLATE "C" NOT NULL,
    coupon_id  text NOT NULL,
    claim_id   bigint NOT NULL,              -- zero for a loss
    kind       text NOT NULL,
    urgency    smallint NOT NULL,            -- the lowest goes first
    status     text NOT NULL DEFAULT 'waiting',
    attempts   integer NOT NULL DEFAULT 0,
    detail     text NOT NULL DEFAULT '',     -- why it was not sent
    created_at timestamptz NOT NULL DEFAULT now(),
    next_at    timestamptz NOT NULL DEFAULT now(), -- when it is due; while a worker has it, when that worker counts as dead
    ended_at   timestamptz
);
CREATE INDEX mails_due ON mails (urgency, next_at) WHERE status = 'waiting';
CREATE INDEX mails_by_user ON mails (user_id, id);

-- One row, by which all workers keep to one rate, and everybody knows how the mail server is.
CREATE TABLE mail_server (
    only_row      boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    free_at       timestamptz NOT NULL DEFAULT now(), -- no further mail may go before then
    failure       text NOT NULL DEFAULT '',           -- why the last try failed, if the server was at fault
    failing_since timestamptz,
    refusals      integer NOT NULL DEFAULT 0          -- of mails from the outbox, since the server last took one
);
INSERT INTO mail_server DEFAULT VALUES;

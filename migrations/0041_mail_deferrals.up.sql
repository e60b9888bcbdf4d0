-- The run of mails that the server has put off since it last took one.
ALTER TABLE mail_server
    ADD COLUMN deferrals       integer NOT NULL DEFAULT 0, -- each mail of the outbox counts once
    ADD COLUMN deferring_since timestamptz NOT NULL DEFAULT now(),
    ADD COLUMN deferred_at     timestamptz NOT NULL DEFAULT '-infinity'; -- the last time, also for a retry

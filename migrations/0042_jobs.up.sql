-- Grants and cancellations for a whole list, which the worker carries out.
CREATE TABLE jobs (
    id           bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    kind         text NOT NULL,
    coupon_id    text COLLATE "C" NOT NULL REFERENCES coupons,
    audience_id  text NOT NULL,                    -- where the users came from; the list may have changed or gone since
    reason       text NOT NULL,
    actor        text NOT NULL,
    status       text NOT NULL DEFAULT 'running',
    users        bigint NOT NULL,
    handled      bigint NOT NULL DEFAULT 0,
    claims       bigint NOT NULL DEFAULT 0,        -- granted or cancelled
    entries      bigint NOT NULL DEFAULT 0,        -- withdrawn
    reasons      jsonb NOT NULL DEFAULT '{}',      -- how many users were passed over, by reason
    withdrawn_to bigint NOT NULL DEFAULT 0,        -- the entries of the users up to this number are withdrawn
    decided_to   bigint NOT NULL DEFAULT 0,        -- the users up to this number are handled
    step         bigint NOT NULL DEFAULT 0,        -- counts the steps that were begun; only the latest may be recorded
    in_step      boolean NOT NULL DEFAULT false,   -- some users' claims may have changed without the job's knowing yet
    created_at   timestamptz NOT NULL DEFAULT now(),
    ended_at     timestamptz
);
CREATE UNIQUE INDEX jobs_under_way ON jobs (coupon_id) WHERE ended_at IS NULL;
CREATE INDEX jobs_by_coupon ON jobs (coupon_id, id);

-- The users whom a job has yet to handle, and those whom it has passed over. The others' claims tell their own history.
-- No foreign key: it would cost a look-up per row.
CREATE TABLE job_users (
    job_id    bigint NOT NULL,
    number    bigint NOT NULL,                -- from 1
    user_id   text COLLATE "C" NOT NULL,
    claims    bigint[],                       -- the id of the claim to be granted, or those of the claims to be cancelled
    withdrawn boolean NOT NULL DEFAULT false, -- the job has withdrawn their entry
    reason    text,                           -- why they were passed over
    claim_id  bigint,                         -- the claim that is the reason
    PRIMARY KEY (job_id, number)
);
CREATE INDEX job_users_by_user ON job_users (user_id);

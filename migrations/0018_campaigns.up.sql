SELECT lock_gently('coupons');

-- A shared code is also a row of codes, with the unit -1, which keeps it unique among all.
ALTER TABLE coupons
    DROP CONSTRAINT coupons_kind_check,
    ADD CONSTRAINT coupons_kind_check CHECK (kind IN ('codes', 'counted', 'shared')),
    ADD code text NOT NULL DEFAULT '',
    ADD "group" text NOT NULL DEFAULT '',
    ADD valid_for_seconds bigint NOT NULL DEFAULT 0,
    ADD rounds jsonb,
    ADD schedule jsonb,                          -- the rounds, with where their count starts
    ADD detailed boolean NOT NULL DEFAULT false, -- some of its codes have details, or a last day of their own
    ADD sell_by timestamptz;                     -- when the next of those expires

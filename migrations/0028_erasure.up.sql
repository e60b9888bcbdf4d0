SELECT lock_gently('coupons');

ALTER TABLE coupons
    ADD erasures bigint NOT NULL DEFAULT 0, -- how often an erased user was barred from it
    ADD erased_at timestamptz;              -- when the retention took all its users' ids

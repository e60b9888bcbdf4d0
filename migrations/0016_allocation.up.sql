SELECT lock_gently('coupons');

ALTER TABLE coupons
    ADD allocation text NOT NULL DEFAULT 'first_come' CHECK (allocation IN ('first_come', 'line', 'raffle', 'waitlist')),
    ADD entries_open_at timestamptz,
    ADD entries_close_at timestamptz;

SELECT lock_gently('claims');

-- By valid_for_seconds alone. The coupon's and the code's own valid_until apply besides.
ALTER TABLE claims ADD valid_until timestamptz;

ALTER TABLE coupons
    ADD COLUMN early_access        jsonb, -- an audience, and the earlier time at which the sale opens for it
    ADD COLUMN one_entry_per_group boolean NOT NULL DEFAULT false;
CREATE INDEX coupons_with_early_access ON coupons (starts_at) WHERE early_access IS NOT NULL AND archived_at IS NULL;
CREATE INDEX coupons_with_one_entry ON coupons ("group") WHERE one_entry_per_group AND archived_at IS NULL;

-- The last revision of the coupon under which the user was found to have no early access, so that each wish is judged once.
ALTER TABLE wishes ADD COLUMN judged_revision bigint NOT NULL DEFAULT 0;
DROP INDEX wishes_waiting;
CREATE INDEX wishes_waiting ON wishes (coupon_id, judged_revision) WHERE NOT notified;

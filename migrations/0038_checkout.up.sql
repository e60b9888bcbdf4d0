ALTER TABLE claims
    ADD payment        jsonb,       -- the takings that stand for its payment: amount, currency and store
    ADD redemption     jsonb,       -- the same for its redemption
    ADD reserved_for   text,        -- the shop's order that has reserved it
    ADD reserved_until timestamptz, -- once this has passed, reserved_for counts for nothing
    ADD checkout_by    text,        -- the key that made its reservation or redemption; NULL for the shop's backend
    ADD extended_until timestamptz; -- support has let its code work until then
CREATE INDEX claims_reserved ON claims (reserved_until) WHERE reserved_until IS NOT NULL;

ALTER TABLE claim_events
    ADD amount   bigint, -- in minor units; negative where the event takes a payment or a redemption back
    ADD currency text,
    ADD store    text,
    ADD until    timestamptz; -- the end of a reservation, or of an extended validity

ALTER TABLE admin_keys
    DROP CONSTRAINT admin_keys_role_check,
    ADD CONSTRAINT admin_keys_role_check CHECK (role IN ('till', 'viewer', 'support', 'editor'));

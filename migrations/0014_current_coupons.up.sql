-- These let the loops pass over the coupons that are over.
CREATE INDEX coupons_by_end ON coupons ((coalesce(ends_at, 'infinity')), id) WHERE archived_at IS NULL;
CREATE INDEX coupons_by_creation ON coupons (created_at);
CREATE INDEX layouts_suspect ON layouts (coupon_id) WHERE suspect;

-- Points of an import that is accepted, until they are credited, a few at a time.
CREATE TABLE point_imports (
    user_id text COLLATE "C" NOT NULL,
    ref     text COLLATE "C" NOT NULL,
    amount  bigint NOT NULL,
    PRIMARY KEY (ref, user_id)
);

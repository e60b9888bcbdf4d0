-- Lists of users, which coupons name in their audience.
CREATE TABLE audiences (
    id         text COLLATE "C" PRIMARY KEY,
    version    text NOT NULL, -- random, and new with each upload
    size       bigint NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    updated_at timestamptz NOT NULL DEFAULT now()
);

-- No foreign key: it would cost a look-up per row.
CREATE TABLE audience_members (
    bucket      smallint NOT NULL, -- a hash of the user: the set in Redis that holds them
    audience_id text COLLATE "C" NOT NULL,
    user_id     text COLLATE "C" NOT NULL,
    PRIMARY KEY (audience_id, bucket, user_id)
);

-- The lists that unarchived coupons name. A row keeps its list from being deleted.
CREATE TABLE audience_uses (
    coupon_id   text COLLATE "C" NOT NULL REFERENCES coupons,
    audience_id text COLLATE "C" NOT NULL REFERENCES audiences,
    PRIMARY KEY (coupon_id, audience_id)
);
CREATE INDEX audience_uses_by_list ON audience_uses (audience_id);

-- The rows of the feed that a durable reader could not handle, and has gone past. They stay in the feed, and are tried again.
CREATE TABLE feed_failures (
    reader   text NOT NULL,
    position bigint NOT NULL,
    cause    text NOT NULL,
    retry_at timestamptz NOT NULL,
    PRIMARY KEY (reader, position)
);

-- The last day of the calendar stands for no end. Earlier builds stored its end, which may lie in the year 10000.
UPDATE codes SET valid_until = NULL WHERE coupon_id IN (SELECT id FROM coupons WHERE detailed) AND valid_until >= '9999-12-31Z';

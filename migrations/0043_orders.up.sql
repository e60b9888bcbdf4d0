-- The claims that one request made together. Both columns are NULL for a lone claim. A replacement takes the old claim's place.
ALTER TABLE claims
    ADD order_id bigint,   -- the id of the request's first claim
    ADD quantity smallint; -- how many claims the request made
CREATE INDEX claims_by_order ON claims (order_id) WHERE order_id IS NOT NULL;

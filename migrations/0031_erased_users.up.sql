-- One row: the key of the digests below. Without it a digest says nothing, here or in Redis.
CREATE TABLE erasure_key (
    single boolean PRIMARY KEY DEFAULT true CHECK (single),
    key    bytea NOT NULL DEFAULT uuid_send(gen_random_uuid()) || uuid_send(gen_random_uuid())
);
INSERT INTO erasure_key DEFAULT VALUES;

-- Whose each alias is. A user who came back and was erased again has several.
CREATE TABLE erased_users (
    id     bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    alias  text COLLATE "C" NOT NULL UNIQUE,
    digest bytea NOT NULL -- erasure_digest of the user's id
);
CREATE INDEX erased_users_by_digest ON erased_users (digest);

CREATE FUNCTION erasure_digest(secret text) RETURNS bytea LANGUAGE sql STABLE AS $$
    SELECT sha256(key || convert_to(secret, 'UTF8')) FROM erasure_key WHERE single
$$;

-- It spells the digest out, so that the planner inlines it and reads the key once per statement.
CREATE FUNCTION aliases_of(who text) RETURNS TABLE (alias text) LANGUAGE sql STABLE AS $$
    SELECT e.alias FROM erased_users e
    WHERE e.digest = sha256((SELECT key FROM erasure_key WHERE single) || convert_to(who, 'UTF8'))
$$;

-- What an erased user's entry of points has in place of its ref, which may have named them.
CREATE FUNCTION erased_ref(who text, ref text) RETURNS text LANGUAGE sql STABLE AS $$
    SELECT 'erased:' || left(encode(erasure_digest(who || E'\n' || ref), 'hex'), 32)
$$;

-- Format 2 kept a digest for each coupon that an erased user was barred from, in a hidden list.
-- Their ids are gone, so these cannot become rows of erased_users. No row is added any more.
CREATE TABLE earlier_bars (
    coupon_id text COLLATE "C" NOT NULL,
    digest    bytea NOT NULL,
    PRIMARY KEY (coupon_id, digest)
);
CREATE FUNCTION earlier_digest(coupon text, who text) RETURNS bytea LANGUAGE sql STABLE AS $$
    SELECT substring(sha256(convert_to(coupon || ':' || who, 'UTF8')) FOR 16)
$$;
INSERT INTO earlier_bars SELECT split_part(user_id, ':', 1), decode(split_part(user_id, ':', 2), 'hex')
FROM audience_members WHERE audience_id = '.erased';
DELETE FROM audience_members WHERE audience_id = '.erased';
DELETE FROM audiences WHERE id = '.erased';
UPDATE coupons SET list_versions = list_versions - '.erased' WHERE list_versions ? '.erased';
ALTER TABLE coupons DROP erasures;

-- The lists whose e-mail addresses the upgrade has yet to put in lower case. Nothing starts while there is a row.
CREATE TABLE upgrade_lists (audience_id text COLLATE "C" PRIMARY KEY);
INSERT INTO upgrade_lists SELECT id FROM audiences a
WHERE EXISTS (SELECT FROM audience_members WHERE audience_id = a.id AND strpos(user_id, '@') > 0);

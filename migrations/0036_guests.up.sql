-- One row: the secret from which the keys for guests' tokens, PINs and challenges are derived.
-- Whoever counts sign-ins or stamps a sign-out locks this row first, so they take turns.
CREATE TABLE guest_key (
    single boolean PRIMARY KEY DEFAULT true CHECK (single),
    key    bytea NOT NULL DEFAULT uuid_send(gen_random_uuid()) || uuid_send(gen_random_uuid())
);
INSERT INTO guest_key DEFAULT VALUES;

-- One row for each proof of work that was spent on a mail. It holds only digests, and goes after a day.
CREATE TABLE guest_sign_ins (
    proof      bytea PRIMARY KEY,
    mailbox    bytea NOT NULL, -- erasure_digest of the address
    network    bytea NOT NULL,
    block      bytea,          -- the /48 of an IPv6 network
    pin        bytea,          -- NULL once a PIN or a link of this mailbox has been used
    link       bytea,
    language   text NOT NULL,
    tries      smallint NOT NULL DEFAULT 0,
    failed     boolean NOT NULL DEFAULT false, -- the mail server did not say that it took the mail
    created_at timestamptz NOT NULL DEFAULT clock_timestamp()
);
CREATE INDEX guest_sign_ins_by_mailbox ON guest_sign_ins (mailbox, created_at);
CREATE INDEX guest_sign_ins_by_network ON guest_sign_ins (network, created_at);
CREATE INDEX guest_sign_ins_by_block ON guest_sign_ins (block, created_at) WHERE block IS NOT NULL;
CREATE INDEX guest_sign_ins_by_time ON guest_sign_ins (created_at) INCLUDE (failed);

-- Those who have proved an address.
CREATE TABLE guests (
    mailbox      bytea PRIMARY KEY, -- erasure_digest of the address
    language     text NOT NULL,
    signed_in_at timestamptz NOT NULL
);
CREATE INDEX guests_by_time ON guests (signed_in_at);

-- An erasure ends the tokens that were issued before it. A row goes once those have expired.
CREATE TABLE guest_sign_outs (
    mailbox       bytea PRIMARY KEY,
    was_guest     boolean NOT NULL, -- if not, only a sign-in that a restore has lost could have given a token
    signed_out_at timestamptz NOT NULL
);
CREATE INDEX guest_sign_outs_by_time ON guest_sign_outs (signed_out_at);

-- The coupons that admit guests or once did. A guest's token shows nothing of any other.
CREATE TABLE guest_coupons (coupon_id text COLLATE "C" PRIMARY KEY REFERENCES coupons ON DELETE CASCADE);
INSERT INTO guest_coupons SELECT id FROM coupons WHERE guests;

CREATE FUNCTION note_guest_coupon() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO guest_coupons VALUES (NEW.id) ON CONFLICT DO NOTHING;
    RETURN NULL;
END $$;
CREATE TRIGGER note_guest_coupon AFTER INSERT OR UPDATE OF guests ON coupons
    FOR EACH ROW WHEN (NEW.guests) EXECUTE FUNCTION note_guest_coupon();

-- The normal form of a list's member, whose address is in lower case already. It agrees with auth.Mailbox.
CREATE FUNCTION mailbox_of(member text) RETURNS text LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    SELECT CASE
        WHEN strpos(member, '@') = 0 THEN NULL
        WHEN substr(member, strpos(member, '@')) IN ('@gmail.com', '@googlemail.com')
            THEN replace(split_part(split_part(member, '@', 1), '+', 1), '.', '') || '@gmail.com'
        ELSE split_part(split_part(member, '@', 1), '+', 1) || substr(member, strpos(member, '@'))
    END
$$;

-- The set in Redis that holds a mailbox. The encoding of a database never changes, so neither does the result.
CREATE FUNCTION mailbox_bucket(mailbox text) RETURNS int LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    SELECT get_byte(sha256(convert_to(mailbox, 'UTF8')), 0) % 128
$$;

-- The members whose address is not in its normal form. The copies in Redis lack their mailboxes, so each such list gets a new version.
CREATE INDEX audience_members_by_mailbox ON audience_members (audience_id, mailbox_bucket(mailbox_of(user_id)), mailbox_of(user_id))
    WHERE mailbox_of(user_id) <> user_id;
WITH changed AS (
    UPDATE audiences a SET version = version + 1
    WHERE EXISTS (SELECT FROM audience_members WHERE audience_id = a.id AND mailbox_of(user_id) <> user_id) RETURNING id, version
)
UPDATE coupons c SET list_versions = list_versions || u.versions
FROM (SELECT coupon_id, jsonb_object_agg(id, version) AS versions FROM audience_uses JOIN changed ON id = audience_id GROUP BY coupon_id) u
WHERE c.id = u.coupon_id;

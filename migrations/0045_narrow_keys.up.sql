ALTER TABLE admin_keys
    DROP CONSTRAINT admin_keys_role_check,
    ADD CONSTRAINT admin_keys_role_check CHECK (role IN ('till', 'issuer', 'viewer', 'support', 'editor', 'owner')),
    ADD coupons text[] CHECK (cardinality(coupons) > 0), -- ids and prefixes; NULL is the whole installation
    ADD expires_at timestamptz,
    ADD last_used_at timestamptz;

-- Looking is no progress of the ledger. It must neither wait for the feed, nor make a PostgreSQL that has gone back in time seem to have caught up.
DROP TRIGGER note_progress ON actions;
CREATE TRIGGER note_progress AFTER INSERT ON actions FOR EACH ROW
    WHEN (NEW.action NOT IN ('session.start', 'codes.view', 'claim.issue')) EXECUTE FUNCTION note_progress();

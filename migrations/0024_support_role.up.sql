SELECT lock_gently('admin_keys');

ALTER TABLE admin_keys
    DROP CONSTRAINT admin_keys_role_check,
    ADD CONSTRAINT admin_keys_role_check CHECK (role IN ('viewer', 'support', 'editor'));

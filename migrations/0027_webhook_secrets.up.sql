SELECT lock_gently('webhooks');

-- After a rotation the secret before it signs too, for a while.
ALTER TABLE webhooks ADD old_secret text, ADD old_secret_until timestamptz;

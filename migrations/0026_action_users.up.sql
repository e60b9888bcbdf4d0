SELECT lock_gently('actions');

ALTER TABLE actions ADD user_id text COLLATE "C"; -- for whom it was done
CREATE INDEX actions_by_user ON actions (user_id) WHERE user_id IS NOT NULL;

SELECT lock_gently('batches');

ALTER TABLE batches ADD name text NOT NULL DEFAULT ''; -- of its file

SELECT lock_gently('batches');

-- How many of the batch's codes have their loose key. The worker adds those that older programs left out.
ALTER TABLE batches ADD keyed bigint NOT NULL DEFAULT 0;
CREATE INDEX batches_unkeyed ON batches (id) WHERE keyed < size;

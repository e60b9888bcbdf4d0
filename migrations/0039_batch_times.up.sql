-- A report needs these to tell a sell-out from the end of one batch, and to time a restock.
ALTER TABLE batches
    ADD COLUMN online_at  timestamptz, -- when it first went online
    ADD COLUMN offline_at timestamptz; -- when it last went offline; NULL while it is online

-- Older batches count as on sale from their making until their deletion, or else until now if they are offline.
UPDATE batches SET online_at = created_at, offline_at = CASE WHEN NOT online THEN coalesce(deleted_at, now()) END WHERE revision > 0;

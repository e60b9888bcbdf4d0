#!lua flags=no-writes
-- Finds what some users hold in some shards of a lane.
--
-- KEYS  each shard's holders
-- ARGV  the users
-- returns per find: the shard's place among the shards, the user's among the users (both from 0),
--         and the user's live claims
local finds = {}
for shard, key in ipairs(KEYS) do
  for user, live_claims in ipairs(redis.call('HMGET', key, unpack(ARGV))) do
    if live_claims then
      local n = #finds
      finds[n + 1], finds[n + 2], finds[n + 3] = tostring(shard - 1), tostring(user - 1), live_claims
    end
  end
end
return finds

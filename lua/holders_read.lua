#!lua flags=no-writes
-- Finds what some users hold in some shards of a lane.
--
-- KEYS  per shard: meta, holders
-- ARGV  the users
-- returns per find: the shard's place among the shards and the user's among the
--   users (both from 0), the shard's generation, the user's holders, the shard's terms
local finds = {}
for key = 1, #KEYS, 2 do
  for user, holders in ipairs(redis.call('HMGET', KEYS[key + 1], unpack(ARGV))) do
    if holders then
      local meta = redis.call('HMGET', KEYS[key], 'generation', 'terms')
      local find = { tostring((key - 1) / 2), tostring(user - 1), meta[1] or '0', holders, meta[2] or '{}' }
      for _, field in ipairs(find) do
        finds[#finds + 1] = field
      end
    end
  end
end
return finds

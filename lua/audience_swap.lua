#!lua flags=allow-oom
-- Takes a whole copy of a list to its next version, in which some members have replaced
-- others. Any other copy is left for a load. It is safe to repeat.
--
-- KEYS  meta, the bucket of each pair of members, then every bucket
-- ARGV  the version before, the version after, then for each pair the leaving member and the new one
-- returns 'done' or 'other'
local meta, before, after = KEYS[1], ARGV[1], ARGV[2]
if redis.call('HGET', meta, 'version') ~= before then return 'other' end

local swaps = (#ARGV - 2) / 2
for i = 1, swaps do
  redis.call('SADD', KEYS[1 + i], ARGV[2 + 2 * i])
  redis.call('SREM', KEYS[1 + i], ARGV[1 + 2 * i])
end
for key = 2 + swaps, #KEYS do
  if redis.call('SMISMEMBER', KEYS[key], '\0' .. before)[1] == 1 then -- or else it is lost, and must stay unstamped
    redis.call('SADD', KEYS[key], '\0' .. after)
    redis.call('SREM', KEYS[key], '\0' .. before)
  end
  redis.call('HSET', meta, KEYS[key], after)
end
redis.call('HSET', meta, 'version', after)
return 'done'

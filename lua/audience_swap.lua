#!lua flags=allow-oom
-- Takes a whole copy of a list to its next version, in which one member has replaced
-- another. Any other copy is left for a load. It is safe to repeat.
--
-- KEYS  meta, the bucket of both members, then every bucket
-- ARGV  the version before, the version after, the leaving member, the new member
-- returns 'done' or 'other'
local meta, before, after = KEYS[1], ARGV[1], ARGV[2]
if redis.call('HGET', meta, 'version') ~= before then return 'other' end

redis.call('SADD', KEYS[2], ARGV[4])
redis.call('SREM', KEYS[2], ARGV[3])
for key = 3, #KEYS do
  if redis.call('SMISMEMBER', KEYS[key], '\0' .. before)[1] == 1 then -- or else it is lost, and must stay unstamped
    redis.call('SADD', KEYS[key], '\0' .. after)
    redis.call('SREM', KEYS[key], '\0' .. before)
  end
  redis.call('HSET', meta, KEYS[key], after)
end
redis.call('HSET', meta, 'version', after)
return 'done'

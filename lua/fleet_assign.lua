#!lua flags=allow-oom
-- Replaces the plan, unless the fleet has changed since the coordinator read it.
-- That also stops a resent call, and one from a coordinator that has a successor.
--
-- KEYS[1]   plan: as in fleet_beat.lua
-- ARGV[1]   the version that was read
-- ARGV[2]   the coordinator
-- ARGV[3..] the instances, in the order of their slots; their number is the stride
--
-- Returns 'assigned', or 'stale'.

local plan = KEYS[1]
local version, coordinator = ARGV[1], ARGV[2]

if redis.call('HGET', plan, 'version') ~= version then
  return 'stale'
end

local old_fields = redis.call('HKEYS', plan)
for _, field in ipairs(old_fields) do
  if field ~= 'version' then
    redis.call('HDEL', plan, field)
  end
end
redis.call('HSET', plan, 'version', version + 1, 'stride', #ARGV - 2, 'coordinator', coordinator)
for i = 3, #ARGV do
  redis.call('HSET', plan, 'slot:' .. ARGV[i], i - 3)
end
return 'assigned'

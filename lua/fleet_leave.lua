#!lua flags=allow-oom
-- Removes one instance. It is safe to run twice.
--
-- KEYS    beats, records, plan: as in fleet_beat.lua
-- ARGV[1] instance
--
-- Returns 'left', or 'absent'.

local beats, records, plan = KEYS[1], KEYS[2], KEYS[3]
local instance = ARGV[1]

if redis.call('ZREM', beats, instance) == 0 then
  return 'absent'
end
redis.call('HDEL', records, instance)
redis.call('HINCRBY', plan, 'version', 1)
redis.call('HDEL', plan, 'slot:' .. instance)
return 'left'

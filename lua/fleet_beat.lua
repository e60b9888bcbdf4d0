#!lua flags=allow-oom
-- Records one instance's heartbeat and drops the instances whose own has stopped.
-- It is safe to run twice.
--
-- KEYS[1] beats: instance -> the time in ms at which it counts as dead
-- KEYS[2] records: instance -> its description
-- KEYS[3] plan: version, stride, coordinator, and 'slot:<instance>' -> its slot
-- ARGV    instance, description, lifetime in ms
--
-- Returns {time in ms, slot, stride}; the stride is 0 if the instance has no slot.

local MAX_DROPPED = 100
local KEYS_TTL_MS = 3600000 -- a fleet that is gone leaves nothing behind

local beats, records, plan = KEYS[1], KEYS[2], KEYS[3]
local instance, description, lifetime = ARGV[1], ARGV[2], tonumber(ARGV[3])

local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)

local joined = redis.call('ZADD', beats, now + lifetime, instance) == 1
redis.call('HSET', records, instance, description)

local dead = redis.call('ZRANGE', beats, '-inf', now, 'BYSCORE', 'LIMIT', 0, MAX_DROPPED)
redis.call('HINCRBY', plan, 'version', (joined and 1 or 0) + #dead)
for _, other in ipairs(dead) do
  redis.call('ZREM', beats, other)
  redis.call('HDEL', records, other)
  redis.call('HDEL', plan, 'slot:' .. other)
end

for _, key in ipairs(KEYS) do
  redis.call('PEXPIRE', key, KEYS_TTL_MS)
end

local slot, stride = unpack(redis.call('HMGET', plan, 'slot:' .. instance, 'stride'))
if not slot then
  return {now, 0, 0}
end
return {now, tonumber(slot), tonumber(stride)}

#!lua flags=no-writes
-- Reads the live instances and the plan at one moment.
--
-- KEYS    beats, records, plan: as in fleet_beat.lua
-- ARGV[1] the most instances to return
--
-- Returns strings: version, stride, coordinator, then per instance its
-- description and its slot. What is not set is ''.

local beats, records, plan = KEYS[1], KEYS[2], KEYS[3]

local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)

local reply = {}
for i, field in ipairs(redis.call('HMGET', plan, 'version', 'stride', 'coordinator')) do
  reply[i] = field or ''
end
for _, instance in ipairs(redis.call('ZRANGE', beats, now + 1, '+inf', 'BYSCORE', 'LIMIT', 0, ARGV[1])) do
  local description = redis.call('HGET', records, instance)
  if description then
    reply[#reply + 1] = description
    reply[#reply + 1] = redis.call('HGET', plan, 'slot:' .. instance) or ''
  end
end
return reply

#!lua flags=allow-oom
-- Extends one grant, and no other; it never shortens one. It also records the
-- grant's token, which in a quorum may have come from another server.
--
-- KEYS     the lock and the token counter, as in lock_acquire
-- ARGV     grant id, lease in ms, token
-- Returns  {"granted"} or {"lost"}
local lock, counter = KEYS[1], KEYS[2]
local id, lease, token = unpack(ARGV)

local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)

local entry = redis.call('HGET', lock, id)
if not entry then return {'lost'} end
local kind, expiry, rest = entry:match('^(%a+) (%d+) %d+ (.*)')
if kind == 'void' or tonumber(expiry) <= now then return {'lost'} end

expiry = string.format('%d', math.max(now + lease, tonumber(expiry)))
redis.call('HSET', lock, id, table.concat({kind, expiry, token, rest}, ' '))
redis.call('PEXPIREAT', lock, expiry, 'GT')
if tonumber(redis.call('HGET', counter, 'last') or 0) < tonumber(token) then
  redis.call('HSET', counter, 'last', token)
end
return {'granted'}

#!lua flags=allow-oom
-- Removes one grant and one place among the waiters, and wakes whoever is left.
-- Safe to run twice, since no id is ever used again.
--
-- KEYS[1]  the lock, as in lock_acquire
-- ARGV     grant id, waiter's id or "", ms for which to bar the grant id or 0,
--          wake-up channel, lock name
-- Returns  {"granted"} if the grant was there, or else {"lost"}
local lock = KEYS[1]
local id, waiter, bar, channel, name = unpack(ARGV)
local MAX_ENTRIES = 1024

local entry = redis.call('HGET', lock, id)
local size = redis.call('HLEN', lock)
if bar ~= '0' and size < MAX_ENTRIES then
  local expiry = redis.call('TIME')[1] * 1000 + bar
  redis.call('HSET', lock, id, string.format('void %d 0 - ', expiry))
  if redis.call('PEXPIRETIME', lock) < expiry then redis.call('PEXPIREAT', lock, string.format('%d', expiry)) end
  redis.call('HDEL', lock, waiter)
else
  redis.call('HDEL', lock, id, waiter)
end

if size > 1 then redis.pcall('PUBLISH', channel, name) end
if entry and entry:sub(1, 4) ~= 'void' then return {'granted'} end
return {'lost'}

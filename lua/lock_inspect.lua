#!lua flags=no-writes
-- Reads the grants of a lock that are live by the server's clock.
--
-- KEYS[1]  the lock, as in lock_acquire
-- Returns  for each grant, in one flat list: id, mode, expiry in ms, token, owner, label
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)

local result = {}
local entries = redis.call('HGETALL', KEYS[1])
for i = 1, #entries, 2 do
  local kind, expiry, token, owner, label = entries[i + 1]:match('^(%a+) (%d+) (%d+) (%S+) (.*)')
  if (kind == 'read' or kind == 'write') and tonumber(expiry) > now then
    for _, value in ipairs({entries[i], kind, expiry, token, owner, label}) do
      result[#result + 1] = value
    end
  end
end
return result

#!lua flags=allow-oom
-- Removes drained items from the head of a lane's queue.
--
-- Items are matched by their bytes, because counts and sequence numbers
-- repeat after a failover. A resent call therefore removes nothing more.
--
-- KEYS  queue, backlog
-- ARGV  per item: its bytes, its backlog field, the number of its claims; last, the hint that they are drained
-- returns the number of items removed

local queue, backlog = KEYS[1], KEYS[2]
redis.pcall('PUBLISH', 'doorbuster:drained', table.remove(ARGV))

local head = redis.call('LRANGE', queue, 0, #ARGV / 3 - 1)

local removed, total, fields, claims = 0, 0, {}, {}
while head[removed + 1] and head[removed + 1] == ARGV[removed * 3 + 1] do
  local field, count = ARGV[removed * 3 + 2], tonumber(ARGV[removed * 3 + 3])
  if count > 0 then
    if not claims[field] then fields[#fields + 1] = field end
    claims[field] = (claims[field] or 0) + count
    total = total + count
  end
  removed = removed + 1
end
if removed == 0 then return 0 end

if redis.call('LLEN', queue) == removed then
  -- Also forgets the counts of items that could not be read.
  redis.call('UNLINK', queue, backlog)
  return removed
end

redis.call('LTRIM', queue, removed, -1)
if total > 0 then redis.call('HINCRBY', backlog, '*', -total) end
for _, field in ipairs(fields) do
  if redis.call('HINCRBY', backlog, field, -claims[field]) <= 0 then
    redis.call('HDEL', backlog, field)
  end
end
return removed

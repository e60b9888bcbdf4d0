#!lua flags=allow-oom
-- Gives up some of a shard's stock to another shard. The units travel in a
-- queue entry, which the drain turns into the receiver's op.
--
-- KEYS  meta, stock, queue
-- ARGV  generation, the shard's last release as the caller saw it (so that a
--       resend moves nothing), most units, the constant part of the entry
-- returns the number of units released

local meta, stock, queue = KEYS[1], KEYS[2], KEYS[3]
local RUN_HEAD, MOST_RUNS = 12, 128

local state = redis.call('HMGET', meta, 'phase', 'replid', 'generation', 'released', 'sequence')
local replid = redis.call('INFO', 'replication'):match('master_replid:(%x+)')
if state[1] ~= 'open' or state[2] ~= replid or state[3] ~= ARGV[1] or state[4] ~= ARGV[2] then return 0 end

-- Returns a run without its first n units.
local function rest_of(run, n)
  local first, count, at = struct.unpack('>I6I6', run)
  if #run > RUN_HEAD then
    for _ = 1, n do at = select(2, struct.unpack('>Hc0', run, at)) end
  end
  return struct.pack('>I6I6', first + n, count - n) .. run:sub(at)
end

local most, units, spans, rest = tonumber(ARGV[3]), 0, {}, nil
for _, run in ipairs(redis.call('ZRANGE', stock, 0, MOST_RUNS - 1)) do
  if units == most then break end
  local first, count = struct.unpack('>I6I6', run)
  if count > most - units then
    count = most - units
    rest = rest_of(run, count)
  end
  units, spans[#spans + 1] = units + count, struct.pack('>I6I6', first, count)
end
if units == 0 then return 0 end

local clock, sequence = redis.call('TIME'), state[5] + 1
local head = struct.pack('>Bc1I6I6', 1, 'r', sequence, clock[1] * 1000 + math.floor(clock[2] / 1000))
local length = redis.call('RPUSH', queue, head .. ARGV[4] .. table.concat(spans))
if length == 1 then
  redis.pcall('PUBLISH', 'doorbuster:queue', queue)
end
if rest then redis.call('ZADD', stock, (struct.unpack('>I6', rest)), rest) end
redis.call('ZREMRANGEBYRANK', stock, 0, #spans - 1)
redis.call('HINCRBY', meta, 'available', -units)
redis.call('HSET', meta, 'sequence', sequence, 'released', sequence)
return units

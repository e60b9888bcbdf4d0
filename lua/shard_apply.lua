#!lua flags=allow-oom
-- Applies one numbered op to a shard, if it is the next of this generation.
--
-- KEYS  meta, stock, holders, places, reserved
-- ARGV  generation, number, kind, then by kind
--         terms     the terms, their version
--         early     the same, of a terms op whose turn has not come; it is still applied in its turn
--         add       units, then per run: its first unit, the run
--         remove    first unit, last unit
--         free      per claim: its user, its id c8
--         adopt     a user, their holders, how many those are
--         keep, drop  places under the cap per address
--         open, sold_out, restock
-- The last key is the lane's owner, and the last argument the caller's installation.
-- returns 'applied' (now or earlier), 'more' (call again to go on),
--   'full' (no memory for this stock) or 'unsound' (reconcile)

local installation = table.remove(ARGV)
local owner = redis.call('GET', table.remove(KEYS))
if owner and installation ~= '' and owner ~= installation then return redis.error_reply('FOREIGN installation') end

local meta, stock, holders, places, reserved = unpack(KEYS)
local number, kind = tonumber(ARGV[2]), ARGV[3]
local REMOVE_STEP, SMALL_ADD = 128, 64

local state = redis.call('HMGET', meta, 'phase', 'replid', 'generation', 'op')
local replid = redis.call('INFO', 'replication'):match('master_replid:(%x+)')
if (state[1] ~= 'open' and state[1] ~= 'filling') or state[2] ~= replid or state[3] ~= ARGV[1] then return 'unsound' end
if number <= tonumber(state[4]) then return 'applied' end

-- Returns whether terms of a later op than this have been put in force early.
local function superseded()
  local generation, op = (redis.call('HGET', meta, 'early') or ''):match('(%d+):(%d+)')
  return generation == ARGV[1] and tonumber(op) > number
end
if kind == 'early' then
  if not superseded() then
    redis.call('HSET', meta, 'terms', ARGV[4], 'version', ARGV[5], 'early', ARGV[1] .. ':' .. ARGV[2])
  end
  return 'applied'
end
if number > state[4] + 1 then return 'unsound' end

-- New stock leaves a tenth of the memory to the claims of all coupons. Stock
-- that a reconcile puts back has fitted before, and may use it all.
local function memory_is_full()
  local info = redis.call('INFO', 'memory')
  local limit = tonumber(info:match('\nmaxmemory:(%d+)'))
  return limit > 0 and tonumber(info:match('\nused_memory:(%d+)')) >= limit * (state[1] == 'open' and 0.9 or 1)
end

local ops = {}

function ops.terms()
  if not superseded() then redis.call('HSET', meta, 'terms', ARGV[4], 'version', ARGV[5]) end
end
function ops.open() redis.call('HSET', meta, 'phase', 'open') end
function ops.sold_out() redis.call('HSET', meta, 'sold_out', 1) end
function ops.restock() redis.call('HDEL', meta, 'sold_out') end

function ops.add()
  if tonumber(ARGV[4]) > SMALL_ADD and memory_is_full() then return 'full' end
  if #ARGV > 4 then redis.call('ZADD', stock, unpack(ARGV, 5)) end
  redis.call('HINCRBY', meta, 'available', ARGV[4])
  redis.call('HDEL', meta, 'wanting')
end

-- No run spans two batches, so a batch's range holds whole runs.
function ops.remove()
  local runs = redis.call('ZRANGE', stock, ARGV[4], ARGV[5], 'BYSCORE', 'LIMIT', 0, REMOVE_STEP)
  if #runs == 0 then return end
  local units, first = 0, 0
  for _, run in ipairs(runs) do
    local count
    first, count = struct.unpack('>I6I6', run)
    units = units + count
  end
  redis.call('ZREMRANGEBYSCORE', stock, ARGV[4], first)
  redis.call('HINCRBY', meta, 'available', -units)
  if #runs == REMOVE_STEP then return 'more' end
end

-- Returns a user's holders without the one of claim id, or nil if it is not among them.
local function without(held, id)
  local at = 1
  while at <= #held do
    local _, its_id, _, _, after = struct.unpack('>c14c8Bc0Hc0', held, at)
    if its_id == id then return held:sub(1, at - 1) .. held:sub(after) end
    at = after
  end
end

function ops.free()
  local left, freed = {}, 0
  for i = 4, #ARGV, 2 do
    local user = ARGV[i]
    local rest = without(left[user] or redis.call('HGET', holders, user) or '', ARGV[i + 1])
    if rest then left[user], freed = rest, freed + 1 end
  end
  if freed == 0 then return end
  local emptied = {}
  for user, rest in pairs(left) do
    if rest == '' then emptied[#emptied + 1] = user else redis.call('HSET', holders, user, rest) end
  end
  if #emptied > 0 then redis.call('HDEL', holders, unpack(emptied)) end
  redis.call('HINCRBY', meta, 'claimed', -freed)
end

-- A reconcile may have loaded them already.
function ops.adopt()
  if redis.call('HSETNX', holders, ARGV[4], ARGV[5]) == 1 then redis.call('HINCRBY', meta, 'claimed', ARGV[6]) end
end

local function end_reservations()
  for i = 4, #ARGV do redis.call('ZREMRANGEBYLEX', reserved, '[' .. ARGV[i], '[' .. ARGV[i] .. '\255') end
end

function ops.keep()
  end_reservations()
  for i = 4, #ARGV do redis.call('ZADD', places, 0, ARGV[i]) end
end

function ops.drop()
  end_reservations()
  redis.call('ZREM', places, unpack(ARGV, 4))
end

local unfinished = ops[kind]()
if unfinished then return unfinished end
redis.call('HSET', meta, 'op', number)
return 'applied'

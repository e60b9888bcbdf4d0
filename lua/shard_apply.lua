#!lua flags=allow-oom
-- Applies one numbered op to a shard, if it is the next of this generation. It uses shared.lua.
--
-- KEYS  head, terms, stock, holders, places, reserved
-- ARGV  generation, number, kind, then by kind
--         terms       the terms, which start with their version c8
--         add         units, then per span: its first unit, the span
--         remove      first unit, last unit
--         free        per claim: its user, its id c8
--         adopt       a user, their live claims, how many those are
--         keep, drop  places under the cap per address
--         open, arrive, sold_out, restock
-- The last key is the lane's owner, and the last argument the caller's installation.
-- returns 'applied' (now or earlier), 'more' (call again to go on) or 'unsound' (reconcile)
local installation = table.remove(ARGV)
local owner = redis.call('GET', table.remove(KEYS))
if owner and installation ~= '' and owner ~= installation then return redis.error_reply('FOREIGN installation') end

local head_key, terms, stock, holders, places, reserved = unpack(KEYS)
local generation, number, kind = tonumber(ARGV[1]), tonumber(ARGV[2]), ARGV[3]
local REMOVE_STEP = 128

local head = read_head(redis.call('GET', head_key))
if head.phase ~= OPEN and head.phase ~= FILLING then return 'unsound' end
if not same_server(head.server, server_id()) or head.generation ~= generation then return 'unsound' end
if number > head.op + 1 then return 'unsound' end
if number <= head.op then return 'applied' end

-- Moves the head's span into the stock, so that the next claim again takes the lowest of all.
local function put_span_back()
  if head.left > 0 then redis.call('ZADD', stock, digits(head.first), struct.pack(SPAN, head.first, head.left)) end
  head.left = 0
end

local ops = {}

function ops.terms()
  redis.call('SET', terms, ARGV[4])
  head.version = ARGV[4]:sub(1, #head.version)
end

function ops.open() head.phase = OPEN end
function ops.arrive() head.arrived = head.arrived + 1 end
function ops.sold_out() head.sold_out = 1 end
function ops.restock() head.sold_out = 0 end

function ops.add()
  put_span_back()
  redis.call('ZADD', stock, unpack(ARGV, 5))
  head.available, head.wanting = head.available + ARGV[4], 0
end

-- No span reaches over two batches, so a batch's range holds whole spans.
function ops.remove()
  put_span_back()
  local spans = redis.call('ZRANGE', stock, ARGV[4], ARGV[5], 'BYSCORE', 'LIMIT', 0, REMOVE_STEP)
  if #spans == 0 then return end
  local first, count
  for _, span in ipairs(spans) do
    first, count = struct.unpack(SPAN, span)
    head.available = math.max(0, head.available - count)
  end
  redis.call('ZREMRANGEBYSCORE', stock, ARGV[4], digits(first))
  if #spans == REMOVE_STEP then return 'more' end
end

-- Returns a user's live claims without the one of claim id, or nil if it is not among them.
local function without(held, id)
  local at = 1
  while at <= #held do
    local _, _, its_id, _, after = struct.unpack('>I6I6c8Bc0', held, at)
    if its_id == id then return held:sub(1, at - 1) .. held:sub(after) end
    at = after
  end
end

function ops.free()
  local left = {}
  for i = 4, #ARGV, 2 do
    local user = ARGV[i]
    local rest = without(left[user] or redis.call('HGET', holders, user) or '', ARGV[i + 1])
    if rest then left[user], head.claimed = rest, math.max(0, head.claimed - 1) end
  end
  local emptied = {}
  for user, rest in pairs(left) do
    if rest == '' then emptied[#emptied + 1] = user else redis.call('HSET', holders, user, rest) end
  end
  if #emptied > 0 then redis.call('HDEL', holders, unpack(emptied)) end
end

-- A reconcile may have loaded them already.
function ops.adopt()
  if redis.call('HSETNX', holders, ARGV[4], ARGV[5]) == 1 then head.claimed = head.claimed + ARGV[6] end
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
if not unfinished then head.op = number end
redis.call('SET', head_key, pack_head(head))
return unfinished or 'applied'

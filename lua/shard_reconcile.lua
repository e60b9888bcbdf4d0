#!lua flags=allow-oom
-- Takes a shard one step through a reconcile. The phases are
--   closed -> loading -> filling, after which shard ops add the stock and open it.
-- The shard belongs to whoever closed it last, on this server: every later step
-- of an overtaken reconciler is refused. Each step is safe to repeat.
--
-- KEYS  meta, stock, holders, places, reserved
-- ARGV  the reconciler's token, the step, then by step
--         close, drop, reset
--         load    per user: the user, all their holders
--         begin   generation, the number of holders loaded
-- The last key is the lane's owner, and the last argument the caller's installation.
-- returns 'done' or 'overtaken'

local installation, owner_key = table.remove(ARGV), table.remove(KEYS)
if installation ~= '' then
  local owner = redis.call('SET', owner_key, installation, 'NX', 'GET')
  if owner and owner ~= installation then return redis.error_reply('FOREIGN installation') end
end

local meta, holders = KEYS[1], KEYS[3]
local token, step = ARGV[1], ARGV[2]

local state = redis.call('HMGET', meta, 'phase', 'token', 'replid', 'generation')
local phase = state[1]
local replid = redis.call('INFO', 'replication'):match('master_replid:(%x+)')

if step == 'close' and state[2] ~= token then
  if (phase == 'open' or phase == 'filling') and state[3] == replid then
    redis.call('HSET', meta, 'intact', replid .. state[4]) -- its queue has all that it gave out
  end
  redis.call('HSET', meta, 'phase', 'closed', 'token', token, 'replid', replid)
  return 'done'
end
if step == 'drop' and not phase then return 'done' end
if state[2] ~= token or state[3] ~= replid then return 'overtaken' end

if step == 'drop' and phase == 'closed' then
  redis.call('UNLINK', unpack(KEYS))
elseif step == 'reset' and phase == 'closed' then
  redis.call('UNLINK', unpack(KEYS, 2))
  redis.call('HSET', meta, 'phase', 'loading')
elseif step == 'load' and phase == 'loading' then
  redis.call('HSET', holders, unpack(ARGV, 3))
elseif step == 'begin' and phase == 'loading' then
  redis.call('HDEL', meta, 'sold_out', 'wanting', 'terms', 'version', 'early')
  redis.call('HSET', meta, 'phase', 'filling', 'generation', ARGV[3], 'claimed', ARGV[4],
    'available', 0, 'op', 0, 'sequence', 0, 'released', 0)
end
return 'done'

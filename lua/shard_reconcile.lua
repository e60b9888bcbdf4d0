#!lua flags=allow-oom
-- Takes a shard one step through a reconcile. The phases are
--   closed -> loading -> filling, after which shard ops add the stock and open it.
-- The shard belongs to whoever closed it last, on this server: every later step
-- of an overtaken reconciler is refused. Each step is safe to repeat. It uses shared.lua.
--
-- KEYS  head, terms, stock, holders, places, reserved
-- ARGV  the reconciler's token c8, the step, then by step
--         close, drop, reset
--         load    per user: the user, all their live claims
--         begin   generation, the number of claims loaded
-- The last key is the lane's owner, and the last argument the caller's installation.
-- returns 'done' or 'overtaken'
local installation, owner_key = table.remove(ARGV), table.remove(KEYS)
if installation ~= '' then
  local owner = redis.call('SET', owner_key, installation, 'NX', 'GET')
  if owner and owner ~= installation then return redis.error_reply('FOREIGN installation') end
end

local head_key, holders = KEYS[1], KEYS[4]
local token, step = ARGV[1], ARGV[2]
local stored, server = redis.call('GET', head_key), server_id()
local head = read_head(stored)

if step == 'close' and head.token ~= token then
  head.phase, head.token, head.server = CLOSED, token, server
elseif step == 'drop' and not stored then
  return 'done'
elseif head.token ~= token or not same_server(head.server, server) then
  return 'overtaken'
elseif step == 'drop' and head.phase == CLOSED then
  redis.call('UNLINK', unpack(KEYS))
  return 'done'
elseif step == 'reset' and head.phase == CLOSED then
  redis.call('UNLINK', unpack(KEYS, 2))
  head.phase = LOADING
elseif step == 'load' and head.phase == LOADING then
  redis.call('HSET', holders, unpack(ARGV, 3))
elseif step == 'begin' and head.phase == LOADING then
  head = read_head(nil)
  head.phase, head.token, head.server = FILLING, token, server
  head.generation, head.claimed = tonumber(ARGV[3]), tonumber(ARGV[4])
end
redis.call('SET', head_key, pack_head(head))
return 'done'

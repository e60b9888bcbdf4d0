#!lua flags=allow-oom
-- Gives up some of a shard's stock to another shard. The units travel in a
-- queue item, which the drain turns into the receiver's ops. It uses shared.lua.
--
-- KEYS  head, stock, queue
-- ARGV  generation, the shard's releases as the caller has counted them (so that a
--       resend moves nothing), most units, the constant part of the item
-- returns the number of units released
local head_key, stock, queue = unpack(KEYS)

local head = read_head(redis.call('GET', head_key))
if head.phase ~= OPEN or not same_server(head.server, server_id()) then return 0 end
if head.generation ~= tonumber(ARGV[1]) or head.released ~= tonumber(ARGV[2]) then return 0 end

local spans, units, used = take_units(head, stock, math.min(tonumber(ARGV[3]), head.available))
if units > 0 then
  head.released = head.released + 1
  local item = next_item(head, 'r', now_millis()) .. ARGV[4] .. struct.pack('>Hc0', #spans, spans)
  if redis.call('RPUSH', queue, item) == 1 then redis.pcall('PUBLISH', 'doorbuster:queue', queue) end
  if used > 0 then redis.call('ZREMRANGEBYRANK', stock, 0, used - 1) end
elseif head.available > 0 then
  head.phase = CLOSED -- it counts units that it does not have
end
redis.call('SET', head_key, pack_head(head))
return units

#!lua flags=allow-oom
-- Notes in a lane how far the ledger has come. It uses shared.lua.
--
-- KEYS  the lane's mark, the lane's owner
-- ARGV  the caller's installation; the ledger's era, position, floor of ids, and server
-- returns { 'noted' }, or { 'superseded' } if a later era has written here
local installation, era, position, id_floor, server = unpack(ARGV)
if installation ~= '' then
  local owner = redis.call('SET', KEYS[2], installation, 'NX', 'GET')
  if owner and owner ~= installation then return redis.error_reply('FOREIGN installation') end
end

local old_era, old_position = unpack(redis.call('HMGET', KEYS[1], 'era', 'position'))
if old_era and tonumber(old_era) > tonumber(era) then return { 'superseded' } end
if old_era == era and tonumber(old_position) > tonumber(position) then position = old_position end
redis.call('HSET', KEYS[1], 'era', era, 'position', position, 'id_floor', id_floor, 'server', server,
  'redis', server_id(), 'at', digits(now_millis()))
return { 'noted' }

#!lua flags=no-writes
-- Reads how far a lane has seen the ledger come. It uses shared.lua.
--
-- KEYS  the lane's mark, the lane's owner
-- ARGV  the caller's installation
-- returns nothing, or the ledger's era, position, floor of ids and server; the mark's age in milliseconds;
--         and whether this very Redis server wrote it ('1' or '')
local owner = redis.call('GET', KEYS[2])
if owner and ARGV[1] ~= '' and owner ~= ARGV[1] then return redis.error_reply('FOREIGN installation') end

local era, position, id_floor, server, writer, at =
  unpack(redis.call('HMGET', KEYS[1], 'era', 'position', 'id_floor', 'server', 'redis', 'at'))
if not era then return {} end
return { era, position, id_floor, server, digits(now_millis() - at), same_server(writer, server_id()) and '1' or '' }

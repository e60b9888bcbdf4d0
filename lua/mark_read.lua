#!lua flags=no-writes
-- Reads how far a lane has seen the ledger come. It uses shared.lua.
--
-- KEYS  the lane's mark, the lane's owner
-- ARGV  the caller's installation
-- returns nothing, or the ledger's era, position, floor of ids and server; the mark's age in milliseconds;
--         and which Redis server wrote it: 'this', 'another', or 'unknown' where scripts may not call INFO
local owner = redis.call('GET', KEYS[2])
if owner and ARGV[1] ~= '' and owner ~= ARGV[1] then return redis.error_reply('FOREIGN installation') end

local era, position, id_floor, server, writer, at =
  unpack(redis.call('HMGET', KEYS[1], 'era', 'position', 'id_floor', 'server', 'redis', 'at'))
if not era then return {} end
local reader, whose = server_id(), 'another'
if writer == UNKNOWN_SERVER or reader == UNKNOWN_SERVER then
  whose = 'unknown'
elseif writer == reader then
  whose = 'this'
end
return { era, position, id_floor, server, digits(now_millis() - at), whose }

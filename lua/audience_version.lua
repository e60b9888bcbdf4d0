#!lua flags=allow-oom
-- Says which version of a list has been loaded whole into this server.
--
-- KEYS  meta
-- returns the version, or '' if there is none

local state = redis.call('HMGET', KEYS[1], 'replid', 'version')
local replid = redis.call('INFO', 'replication'):match('master_replid:(%x+)')
return state[1] == replid and state[2] or ''

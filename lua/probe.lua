#!lua flags=allow-oom
-- Tries what the other scripts need of a server: their commands, and a write. It uses shared.lua.
--
-- KEYS  a key of no importance; a queue, only so that the user's right to it is checked
-- returns the server's id, and whether hints can be published ('1' or '')
redis.call('SET', KEYS[1], digits(now_millis()), 'EX', 60)
local published = redis.pcall('PUBLISH', 'doorbuster:probe', '')
return { server_id(), type(published) == 'number' and '1' or '' }

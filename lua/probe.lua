#!lua flags=allow-oom
-- Tries what the other scripts need of a server: their commands, INFO, and a write.
--
-- KEYS  a key of no importance; a queue, only so that the user's right to it is checked
-- returns what is wrong with INFO or '', the number of replicas, and whether hints can be published ('1' or '')
local info = redis.pcall('INFO', 'replication')
if info.err then return { info.err, '0', '' } end
if not info:match('master_replid:%x+') then return { 'it tells no master_replid', '0', '' } end

redis.call('SET', KEYS[1], redis.call('TIME')[1], 'EX', 60)
local published = redis.pcall('PUBLISH', 'doorbuster:probe', '')
return { '', info:match('connected_slaves:(%d+)') or '0', type(published) == 'number' and '1' or '' }

#!lua
-- Takes a list one step through a load. Buckets are filled in order, each as a
-- draft that is stamped and put in place once it is whole, so a user is judged
-- by the old list or by the new one. The load belongs to whoever began it last,
-- on this server. Each step is safe to repeat.
--
-- KEYS  meta, draft, and for fill the bucket
-- ARGV  the loader's token, the step, then by step
--         begin
--         fill    the bucket's number, its whole size, some of its users
--         finish  the list's version, the number of buckets
-- returns 'done' or 'overtaken'

local meta, draft, bucket = KEYS[1], KEYS[2], KEYS[3]
local token, step = ARGV[1], ARGV[2]

local state = redis.call('HMGET', meta, 'token', 'replid', 'next')
local replid = redis.call('INFO', 'replication'):match('master_replid:(%x+)')

if step == 'begin' and state[1] ~= token then
  redis.call('HSET', meta, 'token', token, 'replid', replid, 'next', 0)
  redis.call('HDEL', meta, 'version')
  redis.call('UNLINK', draft)
  return 'done'
end
if state[1] ~= token or state[2] ~= replid then return 'overtaken' end

if step == 'fill' and state[3] == ARGV[3] then
  local size = redis.call('SCARD', draft) + redis.call('SADD', draft, '\0' .. replid, unpack(ARGV, 5))
  if size == ARGV[4] + 1 then
    redis.call('UNLINK', bucket) -- RENAME would free it while claims wait
    redis.call('RENAME', draft, bucket)
    redis.call('HINCRBY', meta, 'next', 1)
  end
elseif step == 'finish' then
  if state[3] ~= ARGV[4] then return 'overtaken' end
  redis.call('HSET', meta, 'version', ARGV[3])
end
return 'done'

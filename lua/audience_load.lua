#!lua
-- Takes a list one step through a load. Buckets are filled in order, each as a
-- draft that is stamped and put in place once it is whole, so a user is judged
-- by the old list or by the new one. The load belongs to whoever began it last.
-- Each step is safe to repeat.
--
-- KEYS  meta (which has each bucket's version under its key), draft, and for fill the bucket
-- ARGV  the loader's token, the step, then by step
--         begin
--         fill    the list's version, the bucket's number, its whole size, some of its users
--         finish  the list's version, the number of buckets
-- returns 'done' or 'overtaken'
local meta, draft, bucket = KEYS[1], KEYS[2], KEYS[3]
local token, step, version = ARGV[1], ARGV[2], ARGV[3]
local loader, next_bucket = unpack(redis.call('HMGET', meta, 'token', 'next'))

if step == 'begin' and loader ~= token then
  redis.call('HSET', meta, 'token', token, 'next', 0)
  redis.call('HDEL', meta, 'version')
  redis.call('UNLINK', draft)
  return 'done'
end
if loader ~= token then return 'overtaken' end

if step == 'fill' and next_bucket == ARGV[4] then
  local size = redis.call('SCARD', draft) + redis.call('SADD', draft, '\0' .. version, unpack(ARGV, 6))
  if size == ARGV[5] + 1 then
    redis.call('UNLINK', bucket) -- RENAME would free it while claims wait
    redis.call('RENAME', draft, bucket)
    redis.call('HSET', meta, bucket, version, 'next', next_bucket + 1)
  end
elseif step == 'finish' then
  if next_bucket ~= ARGV[4] then return 'overtaken' end
  redis.call('HSET', meta, 'version', version)
end
return 'done'

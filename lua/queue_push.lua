#!lua flags=allow-oom
-- Appends a barrier to a lane's queue. A second copy does no harm.
--
-- KEYS  queue
-- ARGV  the item
-- returns the queue's length

local length = redis.call('RPUSH', KEYS[1], ARGV[1])
if length == 1 then redis.pcall('PUBLISH', 'doorbuster:queue', KEYS[1]) end
return length

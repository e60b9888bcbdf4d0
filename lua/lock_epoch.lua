#!lua flags=allow-oom
-- Starts the token counter in a new epoch. The challenge proves that the epoch
-- was drawn after the server last lost data, however long its bearer was paused.
--
-- KEYS[1]  the token counter
-- ARGV     the challenge from lock_acquire, the epoch's first token
-- Returns  {"started"} or {"stale"}
local challenge, last = unpack(redis.call('HMGET', KEYS[1], 'challenge', 'last'))
if challenge ~= ARGV[1] then return {'stale'} end

if not last or tonumber(last) < tonumber(ARGV[2]) then last = ARGV[2] end
redis.call('HSET', KEYS[1], 'server', challenge:sub(1, 8), 'last', last)
redis.call('HDEL', KEYS[1], 'challenge')
return {'started'}

#!lua flags=no-writes
-- Reads the state of some shards of a lane. It uses shared.lua.
--
-- KEYS  queue, backlog, each shard's head
-- ARGV  each shard's backlog field
-- returns the server's id, its time, the queue's length; then per shard its head and its queued claims
local state = { server_id(), digits(now_millis()), digits(redis.call('LLEN', KEYS[1])) }
local heads, queued = redis.call('MGET', unpack(KEYS, 3)), redis.call('HMGET', KEYS[2], unpack(ARGV))
for i = 1, #ARGV do
  state[2 * i + 2], state[2 * i + 3] = heads[i] or '', queued[i] or ''
end
return state

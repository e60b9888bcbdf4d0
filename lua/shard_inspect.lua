#!lua flags=no-writes
-- Reads the state of some shards of a lane. It uses shared.lua.
--
-- KEYS  queue, backlog; per shard: head, terms
-- ARGV  each shard's backlog field
-- returns the time, the queue's length; then per shard its head and its queued claims. The head
--   is empty if the shard was built on another server, or is open and lacks the terms that it names.
local server, state = server_id(), { digits(now_millis()), digits(redis.call('LLEN', KEYS[1])) }
local stored, queued = redis.call('MGET', unpack(KEYS, 3)), redis.call('HMGET', KEYS[2], unpack(ARGV))
for i = 1, #ARGV do
  local packed, terms = stored[2 * i - 1], stored[2 * i] or ''
  local head = read_head(packed)
  local has_terms = head.phase ~= OPEN or terms:sub(1, #head.version) == head.version
  state[2 * i + 1] = has_terms and same_server(head.server, server) and packed or ''
  state[2 * i + 2] = queued[i] or ''
end
return state

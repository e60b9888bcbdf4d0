#!lua flags=no-writes
-- Reads a shard's state.
--
-- KEYS  meta, backlog
-- ARGV  the shard's backlog field
-- returns phase ('missing', or 'foreign' if another server wrote it), generation,
--   op, available, claimed, released, sold_out, wanting, terms, queued claims,
--   whether it was sound when it was closed

local state = redis.call('HMGET', KEYS[1], 'phase', 'generation', 'op', 'available', 'claimed', 'released',
  'sold_out', 'wanting', 'terms', 'replid', 'intact')
local intact = table.remove(state)
local replid = table.remove(state)
if not state[1] then
  state[1] = 'missing'
elseif replid ~= redis.call('INFO', 'replication'):match('master_replid:(%x+)') then
  state[1] = 'foreign'
end
state[#state + 1] = redis.call('HGET', KEYS[2], ARGV[1])
state[#state + 1] = state[1] == 'closed' and intact == replid .. (state[2] or '') and '1'
for i, value in ipairs(state) do state[i] = value or '' end
return state

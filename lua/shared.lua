-- What several scripts need. It is put in front of each script that says "uses shared.lua".

-- Returns eight characters that change when the server restarts or fails over.
-- Where scripts may not call INFO, the server is unknown.
local UNKNOWN_SERVER = '--------'
local function server_id()
  local info = redis.pcall('INFO', 'replication')
  return type(info) == 'string' and info:match('master_replid:(%x%x%x%x%x%x%x%x)') or UNKNOWN_SERVER
end

local function same_server(a, b) return a == b or a == UNKNOWN_SERVER or b == UNKNOWN_SERVER end
local function now_millis()
  local clock = redis.call('TIME')
  return clock[1] * 1000 + math.floor(clock[2] / 1000)
end

-- Redis would format a number as a float, which is slow.
local function digits(n) return string.format('%d', n) end

-- A shard's head is all that a claim needs to know of it, in one string. The stock package's Head explains the fields.
local HEAD, HEAD_SIZE, SPAN = '>c1c8c8I4c8I6I6I6I6I6I6I4I4BB', 75, '>I6I6'
local CLOSED, LOADING, FILLING, OPEN = 'c', 'l', 'f', 'o'

local function head_of(phase, server, token, generation, version, op, sequence, available, claimed, first, left,
                       released, arrived, sold_out, wanting)
  return {
    phase = phase, server = server, token = token, generation = generation, version = version, op = op,
    sequence = sequence, available = available, claimed = claimed, first = first, left = left,
    released = released, arrived = arrived, sold_out = sold_out, wanting = wanting,
  }
end

-- A head that is missing or damaged reads as all zeros, which is no phase.
local function read_head(packed)
  if not packed or #packed ~= HEAD_SIZE then packed = string.rep('\0', HEAD_SIZE) end
  return head_of(struct.unpack(HEAD, packed))
end

local function pack_head(h)
  return struct.pack(HEAD, h.phase, h.server, h.token, h.generation, h.version, h.op, h.sequence, h.available,
    h.claimed, h.first, h.left, h.released, h.arrived, h.sold_out, h.wanting)
end

-- Takes up to `most` of a shard's lowest units: from the head's own span, and then from at most 256 of its stock.
-- It changes the head, and writes nothing. Returns the packed spans, their units, and the stock's spans to remove.
local function take_units(head, stock, most)
  local spans, taken, used, next_spans = '', 0, 0, nil
  while taken < most do
    if head.left == 0 then
      next_spans = next_spans or redis.call('ZRANGE', stock, '0', digits(math.min(most, 256) - 1))
      if used == #next_spans then break end
      used = used + 1
      head.first, head.left = struct.unpack(SPAN, next_spans[used])
    end
    local count = math.min(most - taken, head.left)
    spans, taken = spans .. struct.pack(SPAN, head.first, count), taken + count
    head.first, head.left = head.first + count, head.left - count
  end
  head.available = head.available - taken
  return spans, taken, used
end

-- Returns what every queue item starts with, and counts the item in the head.
local function next_item(head, kind, now)
  head.sequence = head.sequence + 1
  return struct.pack('>Bc1I6I6I6', 3, kind, head.sequence, now, head.op)
end

#!lua
-- Hands out units to a batch of requests, for one or more shards of a lane,
-- and queues the claims for the ledger. A failing script is not rolled back,
-- so everything is decided before the first write.
--
-- KEYS  queue, backlog, the caller's last call; per shard: meta, stock, holders
-- ARGV  call number, queue bound; per shard:
--         terms version, backlog field, the constant part of its queue entry,
--         rules (requests H, the highest sequence that the caller has seen I6,
--         paused B, starts I6, ends I6, limit B, shown B, shards B; and only if the
--         entry has conditions, each I6: the round's start, the next's, its
--         allowance, its limit, the time to sell by),
--         each request's user, then each request's ticket
--         (may take B, address c8, claim id c8, idempotency key Bc0)
-- The last key is the lane's owner, and the last argument the caller's installation.
-- returns one string: 'late', or per shard
--   'U'              unsound: reconcile it
--   'X'              some of its codes have expired: reconcile it
--   'T' terms I4c0, now I6   the caller's terms, or its round, are stale
--   'R' sequence I6, and per request one of
--     'W' holder  won          'H' holder  holds one already   'L' limit reached
--     'E' ended   'N' not started   'P' paused   'K' only looked, holds none
--     'S' sold out   'D' this shard is dry, others may not be   'O' queue full
--
-- holder: slot B, shown B, unit I6, time I6, claim id c8, idempotency key Bc0, code Hc0
-- run:    first unit I6, count I6, then Hc0 per code unless it is counted

local call, pack, parse, concat = redis.call, struct.pack, struct.unpack, table.concat
local args, byte, sub, format = ARGV, string.byte, string.sub, string.format
local queue, backlog, last_call = KEYS[1], KEYS[2], KEYS[3]
local RUN_HEAD, RUN_CODES, SHORT_RUN = 12, 64, 8
local CALL_TTL, NO_CODE, ONLY_LOOKS = '600', '\0\0', 0

local installation = table.remove(ARGV)
local owner = call('GET', table.remove(KEYS))
if owner and installation ~= '' and owner ~= installation then return redis.error_reply('FOREIGN installation') end

-- The client resends a call whose reply was lost: it gets the same reply. A
-- send that was overtaken takes nothing, since nobody is waiting for it.
local number = tonumber(ARGV[1])
local saved = call('GET', last_call)
if saved then
  local latest, at = parse('>I6', saved)
  if number < latest then return 'late' end
  if number == latest then
    call('EXPIRE', last_call, CALL_TTL) -- a write, so that a WAIT behind this call counts
    return saved:sub(at)
  end
end

local replid = call('INFO', 'replication'):match('master_replid:(%x+)')
local clock = call('TIME')
local now = clock[1] * 1000 + math.floor(clock[2] / 1000)
local room = tonumber(ARGV[2]) - (tonumber(call('HGET', backlog, '*')) or 0)

-- Redis would format a number as a float, which is slow.
local function digits(n) return format('%d', n) end

-- Reads a shard's next runs after the first `used`. At most `most` units will be asked for.
local function read_runs(key, used, most)
  -- Runs are mostly full. Where they are not, each read doubles what has been read.
  local count = math.max(used, math.ceil((most - 1) / RUN_CODES) + 1)
  return call('ZRANGE', key, digits(used), digits(used + count - 1))
end

local function after_code(run, at)
  local high, low = byte(run, at, at + 1)
  return at + 2 + high * 256 + low
end

-- Given a user's holders, returns the answer to a repeat, or nil and a free slot.
local function look_up(holders, ticket, limit, round)
  local id, key = parse('>c8Bc0', ticket, 10)
  local at, count, taken, first = 1, 0, {}, nil
  local in_round, first_in_round = 0, nil
  while at <= #holders do
    local slot, _, time, its_id, its_key, _, after = parse('>Bc7I6c8Bc0Hc0', holders, at)
    local holder = holders:sub(at, after - 1)
    if its_id == id then return 'W' .. holder end
    if key ~= '' and its_key == key then return 'H' .. holder end
    if round and time >= round.start then in_round, first_in_round = in_round + 1, first_in_round or holder end
    at, count, taken[slot], first = after, count + 1, true, first or holder
  end
  if limit == 1 then return 'H' .. first end
  if round and round.limit == 1 and first_in_round then return 'H' .. first_in_round end
  if round and round.limit > 0 and in_round >= round.limit then return 'L' end
  if count >= limit then return 'L' end
  local slot = 0
  while taken[slot] do slot = slot + 1 end
  return nil, slot
end

local function stale(meta)
  local terms = call('HGET', meta, 'terms')
  return pack('>c1I4c0I6', 'T', #terms, terms, now)
end

-- Returns why a sale is closed, or nil.
local function closed_by(paused, starts, ends)
  if ends > 0 and now >= ends then return 'E' end
  if now < starts then return 'N' end
  if paused == 1 then return 'P' end
end

-- What is to be written: queue entries, the commands that follow them, and what
-- each field of the backlog gains.
local entries, writes, fields, gains = {}, {}, { '*' }, { 0 }

local dry_shards = {}
local function later(command) writes[#writes + 1] = command end

-- Puts back the `left` units of a run that start at byte `at`. A shard whose claims
-- come one at a time gets a short run in front, so that the next few claims do not
-- each copy, hash and log a whole one.
local function put_back(stock, run, at, unit, left, lone)
  if not lone or left <= SHORT_RUN or #run == RUN_HEAD then
    return later { 'ZADD', stock, digits(unit), pack('>I6I6', unit, left) .. sub(run, at) }
  end
  local cut = at
  for _ = 1, SHORT_RUN do cut = after_code(run, cut) end
  later { 'ZADD', stock, digits(unit), pack('>I6I6', unit, SHORT_RUN) .. sub(run, at, cut - 1),
    digits(unit + SHORT_RUN), pack('>I6I6', unit + SHORT_RUN, left - SHORT_RUN) .. sub(run, cut) }
end

-- Decides one shard's requests, and returns its reply.
local function decide(meta, stock, holders, arg)
  local state = call('HMGET', meta, 'phase', 'replid', 'version', 'available', 'claimed', 'sequence')
  if state[1] ~= 'open' or state[2] ~= replid then return 'U' end
  if state[3] ~= args[arg] then return stale(meta) end

  local rules, kind, round = args[arg + 3], 'c', nil
  local count, seen, paused, starts, ends, limit, shown, shards, more = parse('>HI6BI6I6BBB', rules)
  if more <= #rules then
    local start, next_start, allowance, round_limit, sell_by = parse('>I6I6I6I6I6', rules, more)
    if sell_by > 0 and now >= sell_by then return 'X' end
    if next_start > 0 and (now < start or now >= next_start) then return stale(meta) end
    if next_start > 0 then round = { start = start, allowance = allowance, limit = round_limit } end
    kind = 'C'
  end
  if tonumber(state[6]) < seen then -- older keys were put back, on the same server
    later { 'HSET', meta, 'phase', 'broken' }
    return 'U'
  end
  local users, tickets = arg + 3, arg + 3 + count
  local found = call('HMGET', holders, unpack(args, users + 1, users + count))
  local closed = closed_by(paused, starts, ends)
  local available = tonumber(state[4])
  local on_sale = round and math.min(available, math.max(0, round.allowance - state[5])) or available
  local empty = 'D'
  if on_sale < count and (shards == 1 or call('HGET', meta, 'sold_out')) then empty = 'S' end

  -- The tables start with room for one claim: growing them is dear.
  local reply, entry, set_holders = { '', '', '' }, { '', args[arg + 2], '' }, { 'HSET', holders, '', '' }
  local fresh, won, dry, sequence = {}, 0, false, tonumber(state[6])
  local runs, next_at, used, run, unit, left, at = nil, 1, 0, nil, 0, 0, 0

  for i = 1, count do
    local user, ticket = args[users + i], args[tickets + i]
    local held = fresh[user] or found[i]
    local known, slot = nil, 0
    if held then known, slot = look_up(held, ticket, limit, round) end

    local answer, holder = 'W', ''
    if known then
      answer = known -- a repeat, or the limit
    elseif closed then
      answer = closed
    elseif won == on_sale then
      answer = empty
    elseif byte(ticket) == ONLY_LOOKS then
      answer = 'K'
    elseif won >= room then
      answer = 'O'
    else
      if left == 0 then
        if not runs or next_at > #runs then runs, next_at = read_runs(stock, used, count), 1 end
        run = runs[next_at]
        next_at, used = next_at + 1, used + 1
        if not run then
          later { 'HSET', meta, 'phase', 'broken' }
          return 'U'
        end
        unit, left, at = parse('>I6I6', run)
      end
      local code = NO_CODE
      if #run > RUN_HEAD then
        local after = after_code(run, at)
        code, at = sub(run, at, after - 1), after
      end
      holder = pack('>BBI6I6c0c0', slot, shown, unit, now, sub(ticket, 10), code)
      won = won + 1
      fresh[user] = held and held .. holder or holder
      set_holders[2 * won + 1], set_holders[2 * won + 2] = user, fresh[user]
      entry[won + 2] = pack('>BI6Bc0c0', slot, unit, #user, user, ticket)
      unit, left = unit + 1, left - 1
    end
    -- A crowd that may not claim must not draw the stock away.
    dry = dry or (answer == 'D' and byte(ticket) ~= ONLY_LOOKS)
    reply[2 * i], reply[2 * i + 1] = answer, holder
  end

  if won > 0 then
    sequence = sequence + 1
    room, gains[1] = room - won, gains[1] + won
    entry[1] = pack('>Bc1I6I6', 1, kind, sequence, now)
    entries[#entries + 1] = concat(entry)
    -- The rest of the last run goes in first, so that the key is never touched after it has vanished.
    if left > 0 then put_back(stock, run, at, unit, left, count == 1) end
    later { 'ZREMRANGEBYRANK', stock, '0', digits(used - 1) }
    writes[#writes + 1] = set_holders
    later { 'HSET', meta, 'available', digits(available - won), 'claimed', digits(state[5] + won),
      'sequence', digits(sequence) }
    fields[#fields + 1], gains[#gains + 1] = args[arg + 1], won
  end
  if dry then
    later { 'HSET', meta, 'wanting', '1' }
    dry_shards[#dry_shards + 1] = args[arg + 1]
  end
  reply[1] = pack('>c1I6', 'R', sequence)
  return concat(reply)
end

local replies, arg = {}, 3
for key = 4, #KEYS, 3 do
  replies[#replies + 1] = decide(KEYS[key], KEYS[key + 1], KEYS[key + 2], arg)
  arg = arg + 4 + 2 * parse('>H', args[arg + 3])
end

-- The queue comes first: if a later write fails, no claim is known to Redis alone.
local queue_was_empty = false
if #entries > 0 then
  local counts = {}
  for i, queued in ipairs(call('HMGET', backlog, unpack(fields))) do
    counts[2 * i - 1], counts[2 * i] = fields[i], digits((queued or 0) + gains[i])
  end
  local length = call('RPUSH', queue, unpack(entries))
  queue_was_empty = length == #entries
  call('HSET', backlog, unpack(counts))
end
for _, write in ipairs(writes) do call(unpack(write)) end

local reply = #replies == 1 and replies[1] or concat(replies) -- Lua hashes each new string whole
call('SET', last_call, pack('>I6', number) .. reply, 'EX', CALL_TTL)
if queue_was_empty then redis.pcall('PUBLISH', 'doorbuster:queue', queue) end
for _, shard in ipairs(dry_shards) do redis.pcall('PUBLISH', 'doorbuster:dry', shard) end
return reply

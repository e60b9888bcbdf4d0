#!lua
-- Proposes units for each of a batch of requests, in one or more shards of a lane,
-- and queues the claims for the ledger. A failing script is not rolled back,
-- so everything is decided before the first write. It uses shared.lua.
--
-- KEYS  queue, backlog, the lane's owner, the caller's last call; each shard's head;
--       then per shard: terms, stock, holders
-- ARGV  the caller's installation, call number, queue bound; per shard:
--         backlog field, the constant part of its queue item,
--         rules (requests H, their units H; the generation I4, op I6 and sequence I6 that the caller has seen;
--         terms version c8, paused B, starts I6, ends I6, limit B, shards B; and only with rounds,
--         last days or early access, each I6: the round's start, the next's, its allowance, its limit,
--         the time to sell by, the start of early access),
--         each request's user, then each request's ticket
-- returns 'late', or one string: the time I6, and per shard
--   'U'              unsound: reconcile it
--   'X'              some of its codes have expired: reconcile it
--   'T' terms I4c0   the caller's terms, or its round, are stale
--   'R' op I6, sequence I6, and per request one of
--     'W' won     'H' live claim  holds one already     'L' limit reached
--     'E' ended   'N' not started   'P' paused   'K' only looked, holds none
--     'S' sold out   'D' this shard is dry, others may not be   'O' queue full
--     'F' units B  it has only so many, which are too few for the order
--
-- ticket: flags B, claim id c8, idempotency key Bc0; for an order of several units, the other claims' ids Hc0;
--         and more that only the drain reads
-- live claim: time I6, unit I6, claim id c8, idempotency key Bc0
--             (in an order, the key ends with the claim's index B and the order's quantity B)
local call, pack, parse, concat = redis.call, struct.pack, struct.unpack, table.concat
local keys, args, byte, sub = KEYS, ARGV, string.byte, string.sub
local LOOKS, GRANTED, EARLY, SEVERAL = 1, 2, 64, 128 -- a ticket's flags; SEVERAL is the highest
local ORDER_KEY_SIZE = 18
local KEY_LENGTH_AT = 10 -- in a ticket
local LANE_KEYS, ARCHIVED, MOST_SLOTS, CALL_TTL = 4, 1, 255, '600'
local queue, backlog, last_call, shard_count = keys[1], keys[2], keys[4], (#keys - LANE_KEYS) / 4

local stored = call('MGET', unpack(keys, 3, LANE_KEYS + shard_count))
local owner, saved = stored[1], stored[2]
if owner and args[1] ~= '' and owner ~= args[1] then return redis.error_reply('FOREIGN installation') end

-- The client resends a call whose reply was lost, and the resend gets the saved reply.
-- A call that arrives after a later call of the same caller takes nothing, because nobody is waiting for its reply.
local number = tonumber(args[2])
if saved then
  local latest, at = parse('>I6', saved)
  if number < latest then return 'late' end
  if number == latest then return sub(saved, at) end
end

local server, now = server_id(), now_millis()
local stamp = pack('>I6', now)

-- Read how many claims are queued, in the whole lane and for each shard.
local fields, starts_at_arg = { '*' }, {}
do
  local arg = 4
  for shard = 1, shard_count do
    fields[shard + 1], starts_at_arg[shard] = args[arg], arg
    arg = arg + 3 + 2 * parse('>H', args[arg + 2])
  end
end
local queued = call('HMGET', backlog, unpack(fields))
local queued_in_all, queue_bound = tonumber(queued[1]) or 0, tonumber(args[3])

-- The writes are collected here, and made only after every shard has been decided.
local items, set_backlog, set_heads, writes = {}, { 'HSET', backlog, '*', '' }, { 'MSET' }, {}

local function save(key, head)
  local n = #set_heads
  set_heads[n + 1], set_heads[n + 2] = key, pack_head(head)
end

-- Given a user's live claims, returns the answer to a repeat or to a user at their limit, or nil.
local function look_up(live_claims, ticket, quantity, limit, round)
  local id, key = parse('>c8Bc0', ticket, 2)
  local at, count, first, in_round, first_in_round = 1, 0, nil, 0, nil
  while at <= #live_claims do
    local time, _, its_id, its_key, after = parse('>I6I6c8Bc0', live_claims, at)
    local claim = sub(live_claims, at, after - 1)
    if #its_key == ORDER_KEY_SIZE then its_key = sub(its_key, 1, -3) end
    if its_id == id or key ~= '' and its_key == key then return 'H' .. claim end
    if round and time >= round.start then in_round, first_in_round = in_round + 1, first_in_round or claim end
    at, count, first = after, count + 1, first or claim
  end
  if quantity == 1 and limit == 1 then return 'H' .. first end
  if quantity == 1 and round and round.limit == 1 and first_in_round then return 'H' .. first_in_round end
  if count + quantity > limit or round and round.limit > 0 and in_round + quantity > round.limit then return 'L' end
end

-- Returns the ids of an order's claims, one after another, and its idempotency key.
local function read_order(ticket)
  local id, key, others = parse('>c8Bc0Hc0', ticket, 2)
  return id .. others, key
end

-- Returns the live claims of an order that wins.
local function order_claims(ticket, quantity, next_unit)
  local claims, ids, key = {}, read_order(ticket)
  for i = 1, quantity do
    claims[i] = pack('>I6I6c8Bc0BB', now, next_unit(), sub(ids, 8 * i - 7, 8 * i), #key + 2, key, i - 1, quantity)
  end
  return concat(claims)
end

-- Returns why a sale is closed, or nil.
local function closed_by(paused, starts, ends)
  if ends > 0 and now >= ends then return 'E' end
  if now < starts then return 'N' end
  if paused == 1 then return 'P' end
end

-- Closes a shard that cannot be right, until it is reconciled.
local function unsound(key, head)
  head.phase, head.available = CLOSED, 0
  save(key, head)
  return 'U'
end

local function stale(terms_key)
  local terms = call('GET', terms_key)
  return terms and pack('>c1I4c0', 'T', #terms, terms) or 'U'
end

-- Returns a function that tells, one by one, which units take_units would take. It changes nothing.
local function foresee_units(head, stock, most)
  local spans = take_units({ first = head.first, left = head.left, available = most }, stock, most)
  local at, unit, left = 1, 0, 0
  return function()
    if left == 0 and at <= #spans then unit, left, at = parse(SPAN, spans, at) end
    unit, left = unit + 1, left - 1
    return unit - 1
  end
end

-- Decides one shard's requests, and returns its reply.
local function decide(shard)
  local head_key, head, arg = keys[LANE_KEYS + shard], read_head(stored[2 + shard]), starts_at_arg[shard]
  local key = LANE_KEYS + shard_count + 3 * (shard - 1)
  local terms_key, stock, holders = keys[key + 1], keys[key + 2], keys[key + 3]
  local rules = args[arg + 2]
  local count, units, generation, op, sequence, version, paused, starts, ends, limit, shards, more =
    parse('>HHI4I6I6c8BI6I6BB', rules)

  if head.phase ~= OPEN or not same_server(head.server, server) then return 'U' end
  if head.generation == generation and (head.op < op or head.sequence < sequence) then
    return unsound(head_key, head) -- the shard is behind what the caller has seen, so Redis has lost writes
  end
  if head.version ~= version then return stale(terms_key) end

  local on_sale, round, early_starts = head.available, nil, starts
  if more <= #rules then
    local start, next_start, allowance, round_limit, sell_by, early = parse('>I6I6I6I6I6I6', rules, more)
    if early > 0 then early_starts = early end
    if sell_by > 0 and now >= sell_by then return 'X' end
    if next_start > 0 then
      if now < start or now >= next_start then return stale(terms_key) end
      round = { start = start, limit = round_limit }
      on_sale = math.min(on_sale, math.max(0, allowance - head.claimed))
    end
  end

  local users, tickets = arg + 2, arg + 2 + count
  local found = call('HMGET', holders, unpack(args, users + 1, users + count))
  local closed, empty = closed_by(paused, starts, ends), (shards == 1 or head.sold_out == 1) and 'S' or 'D'
  local room = queue_bound - queued_in_all
  -- The tables start with room for one claim, because growing a Lua table is slow.
  local reply, item, set_holders = { '', '' }, { '', args[arg + 1], '', '' }, { 'HSET', holders, '', '' }
  local fresh, winners, won, dry, next_unit = {}, 0, 0, false, nil

  for i = 1, count do
    local user, ticket = args[users + i], args[tickets + i]
    local flags, live_claims = byte(ticket), fresh[user] or found[i]
    local quantity, closed_to_user = 1, closed
    local answer
    if flags >= EARLY and bit.band(flags, EARLY) > 0 then closed_to_user = closed_by(paused, early_starts, ends) end
    if flags >= SEVERAL then
      quantity = #read_order(ticket) / 8
      answer = look_up(live_claims or '', ticket, quantity, limit, round) or closed_to_user
    elseif flags > 0 and bit.band(flags, GRANTED) > 0 then
      answer = live_claims and look_up(live_claims, ticket, 1, MOST_SLOTS) or ends == ARCHIVED and 'E'
    else
      answer = live_claims and look_up(live_claims, ticket, 1, limit, round) or closed_to_user
    end
    if not answer then
      local looks = flags > 0 and bit.band(flags, LOOKS) > 0
      if won == on_sale then
        answer = empty
        -- Only a request that could win makes the shard ask for stock. The caller of an order gathers its own.
        dry = dry or empty == 'D' and not looks and quantity == 1
      elseif looks then
        answer = 'K'
      elseif won + quantity > on_sale then
        answer = pack('>c1B', 'F', on_sale - won)
      elseif won >= room then
        answer = 'O'
      else
        next_unit = next_unit or foresee_units(head, stock, math.min(on_sale, units))
        local claim = quantity > 1 and order_claims(ticket, quantity, next_unit)
          or pack('>I6I6', now, next_unit()) .. sub(ticket, 2, KEY_LENGTH_AT + byte(ticket, KEY_LENGTH_AT))
        if live_claims then claim = live_claims .. claim end
        answer, winners, won, fresh[user] = 'W', winners + 1, won + quantity, claim
        set_holders[2 * winners + 1], set_holders[2 * winners + 2], item[winners + 3] = user, claim, ticket
      end
    end
    reply[i + 1] = answer
  end

  if won > 0 then
    local spans, taken, used = take_units(head, stock, won)
    if taken < won then return unsound(head_key, head) end
    item[1], item[3] = next_item(head, 'c', now), pack('>Hc0', #spans, spans)
    items[#items + 1] = concat(item)
    head.claimed, queued_in_all = head.claimed + won, queued_in_all + won
    local n = #set_backlog
    set_backlog[n + 1], set_backlog[n + 2] = args[arg], digits((queued[shard + 1] or 0) + won)
    writes[#writes + 1] = set_holders
    if used > 0 then writes[#writes + 1] = { 'ZREMRANGEBYRANK', stock, '0', digits(used - 1) } end
  end
  if won > 0 or dry and head.wanting == 0 then
    if dry then head.wanting = 1 end
    save(head_key, head)
  end
  reply[1] = pack('>c1I6I6', 'R', head.op, head.sequence)
  return concat(reply)
end

local replies = { stamp }
for shard = 1, shard_count do replies[shard + 1] = decide(shard) end

-- The queue is written first, so that every claim reaches the ledger even if a later write fails.
local queue_was_empty = false
if #items > 0 then
  queue_was_empty = call('RPUSH', queue, unpack(items)) == #items
  set_backlog[4] = digits(queued_in_all)
  call(unpack(set_backlog))
end
for _, write in ipairs(writes) do call(unpack(write)) end
if #set_heads > 1 then call(unpack(set_heads)) end

local reply = concat(replies)
call('SET', last_call, pack('>I6', number) .. reply, 'EX', CALL_TTL)
if queue_was_empty then redis.pcall('PUBLISH', 'doorbuster:queue', queue) end
return reply

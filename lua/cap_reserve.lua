#!lua flags=allow-oom
-- Reserves, keeps and drops places under one coupon's cap per address. Both sets are
-- ordered by member, so an address's places are a range. Safe to run twice.
--
-- KEYS  kept (address c8, claim id c8), reserved (the same, and its expiry I6)
-- ARGV  milliseconds that a reservation lasts; per request: a verb, its places (all of one address), the limit
--         r  reserve      k  the claim won: keep its place      d  it did not: drop it
-- returns a letter per request: 'Y' done, 'C' the cap is reached,
--   'B' it would be, if the claims under way all won

local kept, reserved, lasts = KEYS[1], KEYS[2], tonumber(ARGV[1])
local clock = redis.call('TIME')
local now = clock[1] * 1000 + math.floor(clock[2] / 1000)
local HIGHEST = ('\255'):rep(16)

local PLACE_SIZE = 16

-- Reserves all of a request's places, or none.
local function reserve(places, limit)
  local address, first, count = places:sub(1, 8), places:sub(1, PLACE_SIZE), #places / PLACE_SIZE
  local from, to = '[' .. address, '[' .. address .. HIGHEST
  local used = redis.call('ZLEXCOUNT', kept, from, to)
  if used + count > limit then return 'C' end
  for _, other in ipairs(redis.call('ZRANGE', reserved, from, to, 'BYLEX', 'LIMIT', 0, 256)) do
    local its_place, expiry = struct.unpack('>c16I6', other)
    if expiry <= now then
      redis.call('ZREM', reserved, other)
    elseif its_place == first then
      return 'Y'
    end
  end
  if used + redis.call('ZLEXCOUNT', reserved, from, to) + count > limit then return 'B' end
  for at = 1, #places, PLACE_SIZE do
    redis.call('ZADD', reserved, 0, places:sub(at, at + PLACE_SIZE - 1) .. struct.pack('>I6', now + lasts))
  end
  redis.call('PEXPIRE', reserved, lasts)
  return 'Y'
end

local answers = {}
for i = 2, #ARGV, 3 do
  local verb, places, answer = ARGV[i], ARGV[i + 1], 'Y'
  if verb == 'r' then
    answer = reserve(places, tonumber(ARGV[i + 2]))
  else
    for at = 1, #places, PLACE_SIZE do
      local place = places:sub(at, at + PLACE_SIZE - 1)
      local ended = redis.call('ZREMRANGEBYLEX', reserved, '[' .. place, '[' .. place .. HIGHEST)
      -- Without a reservation, the ledger has had its say already.
      if ended > 0 and verb == 'k' then redis.call('ZADD', kept, 0, place) end
    end
  end
  answers[#answers + 1] = answer
end
return table.concat(answers)

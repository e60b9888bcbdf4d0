#!lua
-- Adds what some keys have spent on one instance to their debts on all of them.
-- A full Redis refuses it, which leaves the memory to the sale.
--
-- KEYS[1]   the number of the sender's last call
-- KEYS[2..] per limited key: the moment at which its debt is paid
-- ARGV[1]   the number of this call; a repeated or overtaken call adds nothing
-- ARGV[2..] per limited key: the cost spent, how long ago that began, the rate's period
--
-- Returns each limited key's debt, negative if it was paid a while ago.
-- All times are in microseconds, which a double holds exactly until the year 2255.

local MAX_DEBT_PERIODS = 16 -- also bounds the harm of a clock that is set back
local SENDER_TTL_MS = 60000
local LINGER_MS = 1000

local time = redis.call('TIME')
local now = time[1] * 1000000 + time[2]

local stored = redis.call('MGET', unpack(KEYS))
local is_new = tonumber(ARGV[1]) > (tonumber(stored[1]) or 0)
if is_new then
  redis.call('SET', KEYS[1], ARGV[1], 'PX', SENDER_TTL_MS)
end

local debts = {}
for i = 1, #KEYS - 1 do
  local spent, age, period = tonumber(ARGV[3 * i - 1]), tonumber(ARGV[3 * i]), tonumber(ARGV[3 * i + 1])
  local paid_at = math.max(tonumber(stored[i + 1]) or 0, now - age)
  local debt = math.min(paid_at + (is_new and spent or 0) - now, MAX_DEBT_PERIODS * period)
  if is_new then
    -- The key outlives its debt, for other instances have yet to report the same stretch of time.
    local ttl_ms = math.ceil((math.max(debt, 0) + age) / 1000) + LINGER_MS
    redis.call('SET', KEYS[i + 1], string.format('%.0f', now + debt), 'PX', ttl_ms)
  end
  debts[i] = debt
end
return debts

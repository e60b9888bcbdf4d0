#!lua
-- Adds a stretch of the feed to the trending charts, unless they have some of it already.
--
-- The position moves together with the scores, so neither a resent call nor a
-- worker whose cursor is behind counts anything twice.
--
-- KEYS  position, then the charts
-- ARGV  the position before the stretch, its last position,
--       then per chart: its life in seconds, its number of coupons, and for each an id and a change
-- returns the position that the charts have reached

local reached = redis.call('GET', KEYS[1])
if reached and tonumber(reached) > tonumber(ARGV[1]) then return reached end

redis.call('SET', KEYS[1], ARGV[2])
local at = 3
for k = 2, #KEYS do
  local life, coupons = ARGV[at], tonumber(ARGV[at + 1])
  for i = 1, coupons do
    local coupon, change = ARGV[at + 2 * i], ARGV[at + 2 * i + 1]
    if tonumber(redis.call('ZINCRBY', KEYS[k], change, coupon)) <= 0 then
      redis.call('ZREM', KEYS[k], coupon)
    end
  end
  redis.call('EXPIRE', KEYS[k], life)
  at = at + 2 + 2 * coupons
end
return ARGV[2]

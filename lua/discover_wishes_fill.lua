#!lua
-- Stores a user's wishes as PostgreSQL gave them. Whoever changes a wish removes
-- the hash and the ticket with it, so what was read before the change is not stored.
--
-- KEYS  the user's wishes
-- ARGV  the ticket that was in force before the read, then per wish: coupon, time
-- returns 1 if they were stored, else 0

if redis.call('HGET', KEYS[1], ':state') ~= ARGV[1] then return 0 end
redis.call('HSET', KEYS[1], ':state', 'whole', unpack(ARGV, 2))
return 1

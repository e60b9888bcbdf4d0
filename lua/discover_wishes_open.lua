#!lua
-- Reads a user's wishes. If there is no copy of them, it leaves a ticket to make one.
--
-- KEYS  the user's wishes
-- ARGV  a new ticket, the copy's life in seconds
-- returns the hash, whose field ':state' is 'whole' or the ticket in force

if redis.call('HSETNX', KEYS[1], ':state', ARGV[1]) == 1 then
  redis.call('EXPIRE', KEYS[1], ARGV[2])
end
return redis.call('HGETALL', KEYS[1])

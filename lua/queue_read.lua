#!lua flags=no-writes
-- Reads a run of items from the head of a lane's queue, bounded in bytes.
--
-- KEYS  queue
-- ARGV  most items, bytes after which to stop
-- The last key is the lane's owner, and the last argument the caller's installation.
-- returns the items

local installation = table.remove(ARGV)
local owner = redis.call('GET', table.remove(KEYS))
if owner and installation ~= '' and owner ~= installation then return redis.error_reply('FOREIGN installation') end

local STEP = 8
local most, budget = tonumber(ARGV[1]), tonumber(ARGV[2])
local run = {}
repeat
  local step = redis.call('LRANGE', KEYS[1], #run, #run + STEP - 1)
  for _, item in ipairs(step) do
    run[#run + 1], budget = item, budget - #item
  end
until #step < STEP or #run >= most or budget <= 0
return run

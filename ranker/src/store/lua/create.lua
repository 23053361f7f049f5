#!lua
-- KEYS: the position and the tables' names. ARGV: the position.
-- What is left of another shard under these keys would pass for this one's.
if redis.call('EXISTS', KEYS[1], KEYS[2]) == 0 then
  redis.call('HSET', KEYS[1], 'position', ARGV[1])
end

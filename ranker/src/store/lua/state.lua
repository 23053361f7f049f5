-- KEYS: the position, the tables' names, then the ranks and index of each table to check.
-- ARGV: prefix_len, then those tables' names.
-- Returns the shard's position, or nil if it is lost.
if redis.call('ZCARD', KEYS[2]) + 1 ~= redis.call('HLEN', KEYS[1]) then
  return false
end
for n = 2, #ARGV do
  local recorded = redis.call('HGET', KEYS[1], 'count:' .. ARGV[n])
  if not intact(recorded, KEYS[2 * n - 1], KEYS[2 * n], tonumber(ARGV[1])) then
    return false
  end
end
return redis.call('HGET', KEYS[1], 'position')

-- KEYS: the position, then each table's ranks and index. ARGV: prefix_len, then each table's name.
-- Returns the shard's position, or nil if it is lost.
for n = 2, #ARGV do
  local recorded = redis.call('HGET', KEYS[1], 'count:' .. ARGV[n])
  if not intact(recorded, KEYS[2 * n - 2], KEYS[2 * n - 1], tonumber(ARGV[1])) then
    return false
  end
end
return redis.call('HGET', KEYS[1], 'position')

#!lua flags=allow-oom
-- KEYS: the position, the tables' names, then each table's ranks and index.
-- ARGV: whether the whole shard is going, then each table's name.
if ARGV[1] == '1' then
  redis.call('HDEL', KEYS[1], 'position')
end
for n = 2, #ARGV do
  redis.call('UNLINK', KEYS[2 * n - 1], KEYS[2 * n])
  redis.call('HDEL', KEYS[1], 'count:' .. ARGV[n])
  redis.call('ZREM', KEYS[2], ARGV[n])
end

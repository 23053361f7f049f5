-- KEYS: the position, then each table's ranks and index.
-- ARGV: from, to, prefix_len, then for each step: its table's number and name, the numbers of puts
-- and of removals, each put's (score or index value, player), and each removal's player.
-- Returns the shard's position, or nil if it is lost. Nothing rolls back, so the checks come first.
local position = redis.call('HGET', KEYS[1], 'position')
if position ~= ARGV[1] then
  return position
end
local prefix_len = tonumber(ARGV[3])

local steps, at = {}, 4
while at <= #ARGV do
  local key = 2 * tonumber(ARGV[at])
  local step = {
    ranks = KEYS[key], index = KEYS[key + 1], count = 'count:' .. ARGV[at + 1],
    puts = tonumber(ARGV[at + 2]), removals = tonumber(ARGV[at + 3]), first = at + 4,
  }
  if not intact(redis.call('HGET', KEYS[1], step.count), step.ranks, step.index, prefix_len) then
    return false
  end
  steps[#steps + 1] = step
  at = step.first + 2 * step.puts + step.removals
end

local function call(command, key, arguments)
  if #arguments > 0 then
    return redis.call(command, key, unpack(arguments))
  end
end

for _, step in ipairs(steps) do
  local first_removal = step.first + 2 * step.puts
  local removals = { unpack(ARGV, first_removal, first_removal + step.removals - 1) }
  if prefix_len == 0 then
    call('ZREM', step.ranks, removals)
    call('ZADD', step.ranks, { unpack(ARGV, step.first, first_removal - 1) })
    redis.call('HSET', KEYS[1], step.count, redis.call('ZCARD', step.ranks))
  else
    local players, members, values, old_members = { unpack(removals) }, {}, {}, {}
    for n = 1, step.puts do
      local value, player = ARGV[step.first + 2 * n - 2], ARGV[step.first + 2 * n - 1]
      players[step.removals + n] = player
      members[2 * n - 1], members[2 * n] = '0', string.sub(value, 1, prefix_len) .. player
      values[2 * n - 1], values[2 * n] = player, value
    end
    for n, old in ipairs(call('HMGET', step.index, players)) do
      if old then
        old_members[#old_members + 1] = string.sub(old, 1, prefix_len) .. players[n]
      end
    end
    call('ZREM', step.ranks, old_members)
    call('HDEL', step.index, removals)
    call('ZADD', step.ranks, members)
    call('HSET', step.index, values)
    redis.call('HSET', KEYS[1], step.count, redis.call('HLEN', step.index))
  end
end
redis.call('HSET', KEYS[1], 'position', ARGV[2])
return ARGV[2]

-- KEYS: the position, the tables' names, then each table's ranks and index.
-- ARGV: from, to, prefix_len, then for each table: its name, the numbers of puts and of removals,
-- each put's (score or index value, player), and each removal's player.
-- Returns the shard's position, or nil if it is lost. Nothing rolls back, so the checks come first.
local position = redis.call('HGET', KEYS[1], 'position')
if position ~= ARGV[1] then
  return position
end

-- Lua's `unpack` stops short of 8,000 values. This is even, so that no pair is split.
local VALUES_A_CALL = 2000
local call, min = redis.call, math.min

local function call_with(command, key, values, first, last)
  for from = first, last, VALUES_A_CALL do
    call(command, key, unpack(values, from, min(from + VALUES_A_CALL - 1, last)))
  end
end

local function values_of(key, fields)
  if #fields > 0 and #fields <= VALUES_A_CALL then
    return call('HMGET', key, unpack(fields))
  end
  local values = {}
  for from = 1, #fields, VALUES_A_CALL do
    local page = call('HMGET', key, unpack(fields, from, min(from + VALUES_A_CALL - 1, #fields)))
    for n = 1, #page do
      values[from + n - 1] = page[n]
    end
  end
  return values
end

local prefix_len = tonumber(ARGV[3])
local starts, fields, next_start = {}, {}, 4
while next_start <= #ARGV do
  starts[#starts + 1], fields[#fields + 1] = next_start, 'count:' .. ARGV[next_start]
  next_start = next_start + 3 + 2 * ARGV[next_start + 1] + ARGV[next_start + 2]
end
local counts = values_of(KEYS[1], fields)
for n = 1, #starts do
  if not intact(counts[n], KEYS[2 * n + 1], KEYS[2 * n + 2], prefix_len) then
    return false
  end
end

-- Both return the table's new number of members.
local function write_scores(ranks, first_put, first_removal, last)
  call_with('ZREM', ranks, ARGV, first_removal, last)
  call_with('ZADD', ranks, ARGV, first_put, first_removal - 1)
  return call('ZCARD', ranks)
end

local function write_keys(ranks, index, count, first_put, first_removal, last)
  local players, members, values, old_members, puts = {}, {}, {}, {}, 0
  for at = first_put, first_removal - 1, 2 do
    local value, player = ARGV[at], ARGV[at + 1]
    puts = puts + 1
    players[puts] = player
    members[2 * puts - 1], members[2 * puts] = '0', string.sub(value, 1, prefix_len) .. player
    values[2 * puts - 1], values[2 * puts] = player, value
  end
  for at = first_removal, last do
    players[#players + 1] = ARGV[at]
  end
  for n, old in ipairs(values_of(index, players)) do
    if old then
      old_members[#old_members + 1] = string.sub(old, 1, prefix_len) .. players[n]
    end
  end
  call_with('ZREM', ranks, old_members, 1, #old_members)
  call_with('HDEL', index, ARGV, first_removal, last)
  call_with('ZADD', ranks, members, 1, 2 * puts)
  call_with('HSET', index, values, 1, 2 * puts)
  return count + puts - #old_members
end

local new_counts = {}
for n, at in ipairs(starts) do
  local had, first_removal = tonumber(counts[n] or 0), at + 3 + 2 * ARGV[at + 1]
  local last = first_removal + ARGV[at + 2] - 1
  local has = prefix_len == 0 and write_scores(KEYS[2 * n + 1], at + 3, first_removal, last)
    or write_keys(KEYS[2 * n + 1], KEYS[2 * n + 2], had, at + 3, first_removal, last)
  -- An empty table leaves nothing behind: its name can hold an erased player's tags.
  if has == 0 then
    call('HDEL', KEYS[1], fields[n])
    call('ZREM', KEYS[2], ARGV[at])
  elseif has ~= had then
    new_counts[#new_counts + 1] = fields[n]
    new_counts[#new_counts + 1] = string.format('%d', has)
    if had == 0 then
      call('ZADD', KEYS[2], '0', ARGV[at])
    end
  end
end
call_with('HSET', KEYS[1], new_counts, 1, #new_counts)

call('HSET', KEYS[1], 'position', ARGV[2])
return ARGV[2]

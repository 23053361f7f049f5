-- KEYS: the position, then the table's ranks and index.
-- ARGV: the table's name, prefix_len, reversed, with_index, then for each probe: its kind, a number,
-- a text, and how many members to return from before and after it.
-- Returns nil if the shard is lost. Otherwise MessagePack, which is several times cheaper than a nested
-- reply: position, total, stride, and a list of {ahead, members, pages of index values}, or {} for a player
-- who is absent. With a stride of 2 each member is followed by its score, and with 1 every score is 0.
local ranks, index = KEYS[2], KEYS[3]
local prefix_len, reversed, with_index = tonumber(ARGV[2]), ARGV[3] == '1', ARGV[4] == '1'
local shard = redis.call('HMGET', KEYS[1], 'position', 'count:' .. ARGV[1])
if not shard[1] or not intact(shard[2], ranks, index, prefix_len) then
  return false
end
local total = tonumber(shard[2] or 0)
local rank_command = reversed and 'ZREVRANK' or 'ZRANK'
local range_command = reversed and 'ZREVRANGE' or 'ZRANGE'
local stride = prefix_len > 0 and not (with_index and redis.call('ZCOUNT', ranks, 0, 0) < total) and 1 or 2

-- Lua's own `<` follows the server's locale.
local function bytes_less(a, b)
  for n = 1, math.min(#a, #b) do
    local x, y = string.byte(a, n), string.byte(b, n)
    if x ~= y then
      return x < y
    end
  end
  return #a < #b
end

-- How many members are ahead of this one, and 1 if it is in the set. Scores stay text throughout,
-- since Lua would print them with 14 digits.
local function place(score, member)
  local stored = redis.call('ZSCORE', ranks, member)
  if stored and tonumber(stored) == tonumber(score) then
    return redis.call(rank_command, ranks, member), 1
  end
  local low = redis.call('ZCOUNT', ranks, '-inf', '(' .. score)
  local high = low + redis.call('ZCOUNT', ranks, score, score)
  while low < high do
    local middle = math.floor((low + high) / 2)
    if bytes_less(redis.call('ZRANGE', ranks, middle, middle)[1], member) then
      low = middle + 1
    else
      high = middle
    end
  end
  return reversed and total - low or low, 0
end

-- Also gives the member there, where that is known already.
local function ahead_of(kind, number, text)
  if kind == 'offset' then
    return math.min(tonumber(number), total)
  elseif kind == 'player' and prefix_len == 0 then
    return redis.call(rank_command, ranks, text)
  elseif kind == 'player' then
    local value = redis.call('HGET', index, text)
    local member = value and string.sub(value, 1, prefix_len) .. text
    return member and redis.call('ZRANK', ranks, member), member
  elseif kind == 'member' and prefix_len > 0 then
    return redis.call('ZLEXCOUNT', ranks, '-', '(' .. text)
  end
  local ahead, present = place(number, text)
  return kind == 'past' and ahead + present or ahead
end

local function index_values(members)
  local values, players, count, sub, last = {}, {}, 0, string.sub, #members - stride + 1
  for n = 1, last, stride do
    count = count + 1
    players[count] = sub(members[n], prefix_len + 1)
    if count == 1000 or n == last then
      values[#values + 1] = redis.call('HMGET', index, unpack(players, 1, count))
      count = 0
    end
  end
  return values
end

local found, none = {}, {}
for at = 5, #ARGV, 5 do
  local ahead, member = ahead_of(ARGV[at], ARGV[at + 1], ARGV[at + 2])
  local members = none
  if ahead then
    local first, last = math.max(ahead - ARGV[at + 3], 0), ahead + ARGV[at + 4] - 1
    if member and stride == 1 and first == ahead and last == ahead then
      members = { member }
    elseif first <= last and stride == 1 then
      members = redis.call(range_command, ranks, first, last)
    elseif first <= last then
      members = redis.call(range_command, ranks, first, last, 'WITHSCORES')
    end
  end
  found[#found + 1] = ahead and { ahead, members, with_index and prefix_len > 0 and index_values(members) or none } or none
end
return cmsgpack.pack(shard[1], total, stride, found)

-- KEYS: the position, then each table's ranks and index.
-- ARGV: prefix_len, reversed, with_index, each table's name, then for each probe: its kind, a number,
-- a text, and how many members to return from before and after it.
-- Returns nil if the shard is lost. Otherwise MessagePack, which is several times cheaper than a nested
-- reply. For each table: position, total, stride, and a list of {ahead, members, pages of index values}, or {}
-- for a player who is absent. With a stride of 2 each member is followed by its score, and with 1 every score is 0.
local prefix_len, reversed, with_index = tonumber(ARGV[1]), ARGV[2] == '1', ARGV[3] == '1'
local rank_command = reversed and 'ZREVRANK' or 'ZRANK'
local range_command = reversed and 'ZREVRANGE' or 'ZRANGE'
local tables = (#KEYS - 1) / 2

-- Of the table being read.
local ranks, index, total, stride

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

local none = {}

local function probe(at)
  local ahead, member = ahead_of(ARGV[at], ARGV[at + 1], ARGV[at + 2])
  if not ahead then
    return none
  end
  local members, first, last = none, math.max(ahead - ARGV[at + 3], 0), math.min(ahead + ARGV[at + 4], total) - 1
  if member and stride == 1 and first == ahead and last == ahead then
    members = { member }
  elseif first <= last and stride == 1 then
    members = redis.call(range_command, ranks, first, last)
  elseif first <= last then
    members = redis.call(range_command, ranks, first, last, 'WITHSCORES')
  end
  return { ahead, members, with_index and prefix_len > 0 and index_values(members) or none }
end

local answers, fields = {}, { 'position' }
for n = 1, tables do
  fields[n + 1] = 'count:' .. ARGV[3 + n]
end
local shard = redis.call('HMGET', KEYS[1], unpack(fields))
for n = 1, tables do
  ranks, index = KEYS[2 * n], KEYS[2 * n + 1]
  if not shard[1] or not intact(shard[n + 1], ranks, index, prefix_len) then
    return false
  end
  total = tonumber(shard[n + 1] or 0)
  stride = prefix_len > 0 and not (with_index and total > 0 and redis.call('ZCOUNT', ranks, 0, 0) < total) and 1 or 2
  local found = {}
  for at = 4 + tables, #ARGV, 5 do
    found[#found + 1] = probe(at)
  end
  answers[n] = cmsgpack.pack(shard[1], total, stride, found)
end
return tables == 1 and answers[1] or table.concat(answers)

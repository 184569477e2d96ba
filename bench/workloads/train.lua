-- What bench/optimising.py trains Lua on. It is measured on another script.
local Point = {}
Point.__index = Point
function Point.new(x, y) return setmetatable({x = x, y = y}, Point) end
function Point:distance(other) return math.sqrt((self.x - other.x) ^ 2 + (self.y - other.y) ^ 2) end

local function fibonacci(n) return n < 2 and n or fibonacci(n - 1) + fibonacci(n - 2) end

local function permutations(list, n)
  if n <= 1 then return 1 end
  local count = 0
  for i = 1, n do
    list[i], list[n] = list[n], list[i]
    count = count + permutations(list, n - 1)
    list[i], list[n] = list[n], list[i]
  end
  return count
end

local total, seed = 0, 7
for round = 1, 12 do
  local words, points, counts, chain = {}, {}, {}, nil
  for i = 1, 3000 do
    seed = (seed * 1103515245 + 12345) % 2147483648
    words[#words + 1] = "w" .. seed % 997
    points[i] = Point.new(seed % 101, seed // 7 % 89)
    chain = {i, chain}
  end
  table.sort(points, function(a, b) return a.x < b.x end)
  for i = 2, #points do total = total + points[i]:distance(points[i - 1]) end
  local text = table.concat(words, ",")
  for word in text:gmatch("%w+") do counts[word] = (counts[word] or 0) + 1 end
  for word, count in pairs(counts) do total = total + #word:upper() * count end
  total = total + #text:gsub("1%d", function(found) return found:rep(2) end)
  while chain do total, chain = total + chain[1], chain[2] end
  total = total + fibonacci(16 + round % 3) + permutations({1, 2, 3, 4, 5, 6, 7}, 7)
end
print(string.format("%.3f", total))

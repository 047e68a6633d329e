-- wrk script. Arguments: what to send, how many sessions, and a file of reports.
-- It sends "select", "observe", "both", or "shop": both, with a unit, a context and idempotency keys.
-- Under "listed" it sends the selects in the file, each with the unit of a random visitor.
local mode, sessions, reports
local waiting, first, last = {}, 1, 0
local headers = {["Content-Type"] = "application/json"}
local selects = {}
local devices = {"phone", "phone", "phone", "desktop", "desktop", "tablet"}

local function token()
  return string.format("%08x-%08x-%08x-%08x", math.random(2^30), math.random(2^30), math.random(2^30), math.random(2^30))
end

local function post(path, body)
  if mode == "shop" then
    headers["Idempotency-Key"] = token()
  end
  return wrk.format("POST", path, headers, body)
end

function init(arguments)
  mode, sessions = arguments[1], tonumber(arguments[2])
  -- A key that an earlier run had used would be refused.
  math.randomseed(os.time() + os.clock())
  for number = 1, sessions do
    selects[number] = post("/select", '{"session":"s' .. number .. '"}')
  end
  if mode == "observe" then
    reports = io.lines(arguments[3])
  end
  if mode == "listed" then
    selects = {}
    for line in io.lines(arguments[3]) do
      selects[#selects + 1] = line:sub(2)
    end
  end
  if mode == "select" or mode == "observe" or mode == "listed" then
    response = nil
  end
end

local function visit()
  local context = string.format('{"device":"%s","basket":%.2f}', devices[math.random(#devices)], 200 * math.random() ^ 2)
  return post("/select", '{"session":"s1","unit":"visitor-' .. math.random(1e6) .. '","context":' .. context .. '}')
end

function request()
  if mode == "observe" then
    -- An empty body is refused, so running out of decisions fails the run.
    return post("/observe", reports() or "")
  end
  if mode == "listed" then
    return post("/select", '{"unit":"visitor-' .. math.random(1e5) .. '",' .. selects[math.random(#selects)])
  end
  if first > last then
    return mode == "shop" and visit() or selects[math.random(sessions)]
  end
  local report = waiting[first]
  waiting[first], first = nil, first + 1
  return post("/observe", report)
end

function response(_, _, body)
  local decision, items = body:match('"decision":"(%w+)","items":%[(.-)%]')
  if decision and not body:find('"reused":true', 1, true) then
    -- Click rates run from 1% to 20%, by the item's number.
    local rewards = items:gsub('"i(%d+)"', function(number)
      return '"i' .. number .. '":' .. (math.random() < (number * 7 % 20 + 1) / 100 and 1 or 0)
    end)
    last = last + 1
    waiting[last] = '{"decision":"' .. decision .. '","rewards":{' .. rewards .. '}}'
  end
end

function done(summary, latency)
  local errors = summary.errors
  print(string.format("%f %f %f %d %d", summary.requests / summary.duration * 1e6, latency:percentile(50) / 1e3,
    latency:percentile(99) / 1e3, summary.requests,
    errors.status + errors.timeout + errors.read + errors.write + errors.connect))
end

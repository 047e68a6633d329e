-- wrk script. Arguments: what to send (select, observe or both), how many sessions, and a file of reports.
local mode, sessions, reports
local waiting, first, last = {}, 1, 0
local headers = {["Content-Type"] = "application/json"}
local selects = {}

function init(arguments)
  mode, sessions = arguments[1], tonumber(arguments[2])
  for number = 1, sessions do
    selects[number] = wrk.format("POST", "/select", headers, '{"session":"s' .. number .. '"}')
  end
  if mode == "observe" then
    reports = io.lines(arguments[3])
  end
  if mode ~= "both" then
    response = nil
  end
end

function request()
  if mode == "observe" then
    -- An empty body is refused, so running out of decisions fails the run.
    return wrk.format("POST", "/observe", headers, reports() or "")
  end
  if first > last then
    return selects[math.random(sessions)]
  end
  local report = waiting[first]
  waiting[first], first = nil, first + 1
  return wrk.format("POST", "/observe", headers, report)
end

function response(_, _, body)
  local decision, items = body:match('"decision":"(%w+)","items":%[(.-)%]')
  if decision then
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
  print(string.format("%f %f %f %d", summary.requests / summary.duration * 1e6, latency:percentile(50) / 1e3,
    latency:percentile(99) / 1e3, errors.status + errors.timeout + errors.read + errors.write + errors.connect))
end

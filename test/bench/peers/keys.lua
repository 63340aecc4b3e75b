-- For wrk: each request has a new random key, or for replays the same one.
function init(arguments)
  work, key, body = arguments[1], arguments[2], arguments[3]
end

function request()
  local prefix = work == "replay" and "" or string.format("%012x", math.random(2 ^ 48))
  return wrk.format("POST", "/", { ["Content-Type"] = "application/json", ["Idempotency-Key"] = prefix .. key }, body)
end

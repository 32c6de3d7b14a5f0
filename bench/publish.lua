-- Sends prebuilt requests in turn, for a time or up to a count, and writes down every answer.
-- On its own wrk ends with requests in flight, and nobody would know whether those were accepted.
-- So this script stops sending first, and ends wrk itself once each request has its answer.
local ffi = require("ffi")
ffi.cdef("typedef struct { long s, ns; } instant; int clock_gettime(int, instant *);")
local instant = ffi.new("instant")

local function now()
  ffi.C.clock_gettime(0, instant)
  return tonumber(instant.s) + tonumber(instant.ns) / 1e9
end

local requests, answers, seconds, limit, serial, deadline
local sent, answered, inspected = 0, 0, false

function init(args)
  requests = dofile(args[1])
  answers = assert(io.open(args[2], "w"))
  answers:setvbuf("full", 1048576)
  seconds, limit, serial = tonumber(args[3]), tonumber(args[4]), tonumber(args[5])
end

local function finished()
  return sent >= limit or now() >= deadline
end

function request()
  -- Each request is a list of pieces, with a slot for a serial number between each two.
  local pieces = requests[sent % #requests + 1]
  if not inspected then
    -- wrk parses the first request and does not send it.
    inspected = true
    return table.concat(pieces)
  elseif not deadline then
    deadline = now() + seconds
    answers:write(string.format("%.6f\n", deadline - seconds))
  elseif finished() then
    if answered == sent then
      answers:write("end\n")
      answers:close()
      os.exit(0)
    end
    return ""
  end
  sent = sent + 1
  if #pieces == 1 then return pieces[1] end
  for slot = 2, #pieces, 2 do
    pieces[slot], serial = serial, serial + 1
  end
  return table.concat(pieces)
end

function response(status, _, body)
  answered = answered + 1
  answers:write(status, " ", body or "", "\n")
end

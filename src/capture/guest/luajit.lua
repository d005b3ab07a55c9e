-- Writes LuaJIT's traces to a jitdump, and its aborted traces to a log. LUA_INIT runs this before
-- the program, with the recording's folder as its argument. It sets no global and prints nothing.
local folder = ...
local has_ffi, ffi = pcall(require, "ffi")
if not has_ffi then return end
local util = require("jit.util")
local has_messages, vmdef = pcall(require, "jit.vmdef")
jit.off(true, true)
-- The program may replace these, or run in an environment without them.
local open, format, gsub, type, pcall, tostring = io.open, string.format, string.gsub, type, pcall, tostring

-- The program may declare the same functions with other types, so these have names of their own.
ffi.cdef [[
  int jittui_getpid(void) asm("getpid");
  int jittui_clock(int, long *) asm("clock_gettime");
]]
local MONOTONIC = 1
local MACHINES = { x86 = 3, x64 = 62, arm = 40, arm64 = 183, ppc = 20, s390x = 22, riscv64 = 243 }
local pid = ffi.C.jittui_getpid()
local timespec = ffi.new("long[2]")

local function now()
  ffi.C.jittui_clock(MONOTONIC, timespec)
  return ffi.cast("uint64_t", timespec[0]) * 1000000000 + timespec[1]
end

local function u32s(...) return ffi.string(ffi.new("uint32_t[?]", select("#", ...), { ... }), 4 * select("#", ...)) end
local function u64s(...) return ffi.string(ffi.new("uint64_t[?]", select("#", ...), { ... }), 8 * select("#", ...)) end

-- A file is open only while it is written, so that the program's descriptors are its own.
local function append(name, header, text)
  local file = open(format("%s/%s", folder, format(name, pid)), "ab")
  if not file then return end
  file:write((file:seek("end") == 0 and header or "") .. text)
  file:close()
end

-- The file and the line of a bytecode. A built-in function has neither.
local function position(func, pc)
  local info = util.funcinfo(func, pc)
  if not info.currentline then return nil, nil, "[builtin]" end
  local file = gsub(gsub(info.source, "^[^@].*", "[string]"), "^@", "")
  return file, info.currentline, format("%s:%d", file, info.currentline)
end

local function reason(code, detail)
  if type(code) ~= "number" then return tostring(code) end
  if not has_messages then return format("error %d", code) end
  if type(detail) == "function" then
    local info = util.funcinfo(detail)
    detail = info.loc or info.ffid and vmdef.ffnames[info.ffid] or "C function"
  end
  local message = vmdef.traceerr[code]
  if message:find("^NYI: bytecode") and type(detail) == "number" then
    return "NYI: bytecode " .. gsub(vmdef.bcnames:sub(6 * detail + 1, 6 * detail + 6), " ", "")
  end
  return format(message, detail)
end

local start, parent = "", ""
local function on_trace(what, trace, func, pc, other, exit)
  if what == "start" then
    start = select(3, position(func, pc))
    parent = not other and "" or exit < 0 and format(" after TRACE_%d", other)
      or format(" from TRACE_%d#%d", other, exit)
  elseif what == "abort" then
    local file, line = position(func, pc)
    local why = gsub(reason(other, exit), "%c", " ")
    append("luajit-%d.log", "luajit-log\t1\n", format("abort\t%s\t%s\t%s\t%s\n", start, file or "", line or "", why))
  elseif what == "stop" then
    local code, address = util.tracemc(trace)
    local name = format("TRACE_%d::%s%s\0", trace, start, parent)
    local header = u32s(0x4a695444, 1, 40, MACHINES[jit.arch] or 0, 0, pid) .. u64s(now(), 0)
    local load = u32s(0, 56 + #name + #code) .. u64s(now()) .. u32s(pid, pid) .. u64s(address, address, #code, now())
    append("jit-%d.luajit.dump", header, load .. name .. code)
  end
end

-- LuaJIT would print an error of the handler.
jit.attach(function(...) pcall(on_trace, ...) end, "trace")

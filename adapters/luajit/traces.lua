-- Follows LuaJIT's compiler, and names each trace after the place where it starts.
-- `scope` holds the functions of module.c.
local scope, registry = ...

-- The program may replace any global later.
local pairs, pcall, tonumber, type = pairs, pcall, tonumber, type
local find, format, match, sub = string.find, string.format, string.match, string.sub
local floor = math.floor

local has_jit, jit = pcall(require, "jit")
local has_util, util = pcall(require, "jit.util")
if not (has_jit and has_util and jit.attach and util.tracemc) then
    error("this Lua has no trace compiler, or hides its modules jit and jit.util", 0)
end
local funcbc, funcinfo, funck, tracemc = util.funcbc, util.funcinfo, util.funck, util.tracemc
jit.off(true, true) -- the adapter must make no traces of its own

---- Names ----

local chunks = {} -- by source: its file, its text if it has none, its functions' lines and names
local text_count = 0

local function find_chunk(source)
    local chunk = chunks[source]
    if chunk then
        return chunk
    end
    chunk = { file = source, names = { [0] = "main chunk" } }
    if find(source, "^[@=]") then
        chunk.file = sub(source, 2)
        chunk.on_disk = find(source, "^@")
    elseif find(source, "%s") then -- `load` names a chunk by its text unless given a name
        text_count = text_count + 1
        chunk.file, chunk.text = "[string " .. text_count .. "]", source
        scope.set_source(chunk.file, source)
    end
    chunks[source] = chunk
    return chunk
end

local function line_of(chunk, number)
    chunk.lines = chunk.lines
        or chunk.on_disk and scope.lines_of_file(chunk.file)
        or scope.lines_of_text(chunk.text or "")
    return chunk.lines[number] or ""
end

-- Lua functions have no names, and the caller's word for one is wrong after a tail call or
-- through a parameter. So the name comes from the line that defines it, if that defines only one.
local function name_in(line)
    local keyword = "%f[%w_]function%f[^%w_]"
    if find(line, keyword .. ".*" .. keyword) then
        return nil
    end
    return match(line, keyword .. "%s*([%a_][%w_.:]*)%s*%(")
        or match(line, "([%a_][%w_.]*)%s*=%s*" .. keyword)
end

-- The function's name, and the file and line of its bytecode; nothing for one that is not Lua's.
local function locate(func, pc)
    local info = func and funcinfo(func, pc)
    if not (info and info.source) then
        return
    end
    local chunk, defined = find_chunk(info.source), info.linedefined
    chunk.names[defined] = chunk.names[defined] or name_in(line_of(chunk, defined)) or "anonymous"
    return chunk.names[defined], chunk.file, info.currentline
end

local function report(trace, tier, func, pc)
    local code, address = tracemc(trace)
    if not code then
        return
    end
    local name, file, line = locate(func, pc)
    scope.add(address, #code, tier, name or "trace " .. trace, file, line)
end

---- Aborted traces ----

-- LuaJIT's messages. They are loaded now, since the program may change where modules are sought.
local had_messages = package.loaded["jit.vmdef"]
local has_messages, messages = pcall(require, "jit.vmdef")
package.loaded["jit.vmdef"] = had_messages

local function explain(fault, detail)
    if type(fault) ~= "number" then
        return type(fault) == "string" and fault or "an error was thrown"
    elseif not has_messages then
        return "trace error " .. fault
    elseif type(detail) == "function" then
        local id = funcinfo(detail).ffid
        detail = id and messages.ffnames[id] or locate(detail, 0) or "a C function"
    end
    local reason = format(messages.traceerr[fault], detail)
    local bytecode = tonumber(match(reason, "^NYI: bytecode (%d+)$"))
    if bytecode then
        return "NYI: bytecode " .. match(messages.bcnames, "^%w+", bytecode * 6 + 1)
    end
    return reason
end

-- It counts against the function where the trace began, whose code stays interpreted.
local function report_abort(first_func, first_pc, func, pc, reason)
    local name, first_file, first_line = locate(first_func, first_pc)
    local _, file, line = locate(func, pc)
    scope.add_abort(reason, name or "trace", file or first_file, line or first_line)
end

---- New traces ----

local start_tier, start_func, start_pc -- of the trace being recorded; there is one at a time

local function follow(what, trace, func, pc, parent, exit)
    if what == "start" then
        start_tier = not parent and "Trace" or exit == -1 and "Stitched trace" or "Side trace"
        start_func, start_pc = func, pc
        return
    end
    local first_func = start_func
    start_func = nil -- or it could not be collected
    if what == "stop" then
        report(trace, start_tier or "Trace", first_func, start_pc)
    elseif what == "abort" then
        report_abort(first_func, start_pc, func, pc, explain(parent, exit))
    elseif what == "flush" then
        scope.remove_all()
        for _, chunk in pairs(chunks) do
            if chunk.text then
                scope.set_source(chunk.file, nil)
            end
        end
        chunks = {}
    end
end

-- LuaJIT keeps one handler for each event, so ours calls the program's, such as that of -jv.
local program_handler

local function on_trace(...)
    pcall(follow, ...) -- LuaJIT would print the error
    if program_handler then
        return program_handler(...)
    end
end

local function attach()
    local real_attach, before = jit.attach, {}
    for key, handler in pairs(registry._VMEVENTS or {}) do
        before[key] = handler
    end
    real_attach(on_trace, "trace")

    local handlers, trace_key = registry._VMEVENTS, nil
    for key, handler in pairs(handlers) do
        if handler == on_trace then
            trace_key, program_handler = key, before[key]
        end
    end

    function jit.attach(handler, event)
        if type(handler) ~= "function" or (event ~= nil and type(event) ~= "string") then
            return real_attach(handler, event)
        end
        handlers[trace_key] = program_handler
        real_attach(handler, event)
        program_handler = handlers[trace_key]
        real_attach(on_trace, "trace")
    end
end

---- Traces that exist already ----

-- LuaJIT does not say where these start, but it has patched the bytecode there with the trace's
-- number. This searches the running functions, those of loaded modules, and all that they define.
local function find_starts()
    local opcode_names = require("jit.vmdef").bcnames
    local enters_trace = { JFORL = true, JITERL = true, JLOOP = true, JFUNCF = true }
    local starts, seen = {}, {}

    local function search(func)
        local info = not seen[func] and funcinfo(func)
        seen[func] = true
        if not (info and info.bytecodes) then
            return
        end
        for pc = 0, info.bytecodes - 1 do
            local instruction = funcbc(func, pc) % 2 ^ 32
            if enters_trace[match(opcode_names, "^%w+", instruction % 256 * 6 + 1)] then
                starts[floor(instruction / 2 ^ 16)] = { func = func, pc = pc }
            end
        end
        for index = 1, info.gcconsts do
            if type(funck(func, -index)) == "proto" then
                search(funck(func, -index))
            end
        end
    end

    local level = 1
    while debug.getinfo(level, "f") do
        search(debug.getinfo(level, "f").func)
        level = level + 1
    end
    for _, module in next, package.loaded do
        for _, value in next, type(module) == "table" and module or { module } do
            if type(value) == "function" then
                search(value)
            end
        end
    end
    return starts
end

local function replay()
    -- Collected traces leave gaps in the numbers, but LuaJIT allows 1000 traces by default.
    local traces, number = {}, 1
    while number <= (traces[#traces] or 0) + 1000 do
        traces[#traces + 1] = util.traceinfo(number) and number or nil
        number = number + 1
    end
    if #traces == 0 then
        return
    end
    local found, starts = pcall(find_starts)
    for _, trace in pairs(traces) do
        local start = found and starts[trace] or {}
        report(trace, "Trace", start.func, start.pc)
    end
end

attach()
replay()

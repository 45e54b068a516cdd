-- Sends what a script prints through `emit`, in whole lines. C's buffered stdout would cut lines at its buffer's
-- edge, and the pieces would land inside the records that outputs write. Returns the function that ends the last line.

local emit = ...

local error, select, tostring, type = error, select, tostring, type
local concat, match, sub = table.concat, string.match, string.sub
local stdout, output, exit = io.stdout, io.output, os.exit
local file_methods = getmetatable(stdout).__index
local write_file = file_methods.write

local LONGEST_LINE = 1024 * 1024
local pending, pending_size = {}, 0

local function emit_pending(ending)
    pending[#pending + 1] = ending
    emit(concat(pending))
    pending, pending_size = {}, 0
end

local function end_line()
    if pending_size > 0 then emit_pending("\n") end
end

local function put(text)
    local last_newline = match(text, "^.*()\n")
    if last_newline then
        emit_pending(sub(text, 1, last_newline))
        text = sub(text, last_newline + 1)
    end
    if text == "" then return end
    pending[#pending + 1], pending_size = text, pending_size + #text
    if pending_size > LONGEST_LINE then end_line() end
end

local function write(file, ...)
    if file ~= stdout then return write_file(file, ...) end
    local parts = {...}
    for index = 1, select("#", ...) do
        local kind = type(parts[index])
        if kind ~= "string" and kind ~= "number" then
            error("bad argument #" .. index .. " to 'write' (string expected, got " .. kind .. ")", 2)
        end
    end
    put(concat(parts))
    return true
end

file_methods.write = write

function io.write(...)
    return write(output(), ...)
end

function print(...)
    local parts = {...}
    for index = 1, select("#", ...) do parts[index] = tostring(parts[index]) end
    put(concat(parts, "\t") .. "\n")
end

function os.exit(...)
    end_line()
    return exit(...)
end

return end_line

-- What the host needs of the debug library, which the sandbox takes away afterwards.
-- Returns the globals, the error handler, and a function that describes a function.

local script = ...

local getinfo, find, tostring = debug.getinfo, string.find, tostring

-- Makes sure that an error names the line of the script that led to it.
local function locate(problem)
    local message = tostring(problem)
    for level = 2, 100 do
        local frame = getinfo(level, "Sl")
        if not frame then break end
        if frame.source == script then
            local file = frame.short_src .. ":"
            if find(message, file, 1, true) then break end
            return file .. frame.currentline .. ": " .. message
        end
    end
    return message
end

local function describe(callback)
    local info = getinfo(callback, "Su")
    return info.nparams, info.short_src, info.linedefined
end

return _G, locate, describe

-- Takes away what would let a script run commands or native code. Runs before the script does.
-- The originals survive only as upvalues here, which nothing that is left of `debug` can reach.

local error, type, assert = error, type, assert
local package, debug = package, debug

local function refuse(what, level)
    error(what .. " is blocked by the Lua sandbox; set `sandbox: off` on this filter to allow it", level)
end

local function block(library, prefix, name)
    library[name] = function() refuse(prefix .. name, 3) end
end

block(os, "os.", "execute")
block(io, "io.", "popen")
block(package, "package.", "loadlib")
-- Its events would hand out the functions that the compiler sees.
block(jit, "jit.", "attach")

-- LuaJIT opens `ffi` by itself, into package.loaded, at the first literal like 1LL. It does so only once.
require("ffi")
for _, name in ipairs({"ffi", "jit.util", "jit.profile"}) do
    package.loaded[name] = nil
    package.preload[name] = function() refuse("the module " .. name, 4) end
end

-- These methods of a string buffer give and take raw pointers.
local buffer_methods = debug.getmetatable(require("string.buffer").new()).__index
for _, name in ipairs({"reserve", "commit", "ref", "putcdata"}) do
    block(buffer_methods, "buffer:", name)
end

local getinfo = debug.getinfo
for name in pairs(debug) do
    if name ~= "traceback" then block(debug, "debug.", name) end
end

-- Libraries ask getinfo for file names and lines. Its `func` would hand out any function on the call stack.
function debug.getinfo(first, ...)
    local info
    if type(first) == "number" then
        info = getinfo(first + 1, ...)
    else
        info = getinfo(first, ...)
    end
    if info then info.func = nil end
    return info
end

-- LuaJIT doesn't verify bytecode, so only source text may load.
local load, loadfile, searchpath = load, loadfile, package.searchpath

local function explain(chunk, problem)
    if chunk then return chunk end
    if problem == "attempt to load chunk with wrong mode" then refuse("loading bytecode", 3) end
    return nil, problem
end

local function load_file(path, _, environment)
    return explain(loadfile(path, "t", environment))
end

function _G.load(source, name, _, environment)
    return explain(load(source, name, "t", environment))
end

function _G.dofile(path)
    return assert(load_file(path))()
end

_G.loadstring, _G.loadfile = _G.load, load_file

local function search_lua(name)
    local path, tried = searchpath(name, package.path)
    if not path then return tried end
    return assert(load_file(path))
end

local function search_c(name)
    local path, tried = searchpath(name, package.cpath)
    if not path then return tried end
    refuse("the C module " .. path, 4)
end

local loaders = package.loaders
loaders[2], loaders[3], loaders[4] = search_lua, search_c, nil

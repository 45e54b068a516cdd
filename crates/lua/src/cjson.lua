-- The modules `cjson` and `cjson.safe`, with the interface of OpenResty's lua-cjson.

local encode, decode, null, empty_array, array_mt, kind_field, assigned_nulls = ...

local error, pairs, tonumber, tostring, type = error, pairs, tonumber, tostring, type

local DEFAULTS = {
    decode_array_with_array_mt = false,
    decode_invalid_numbers = false,
    decode_max_depth = 512,
    encode_empty_table_as_object = true,
    encode_escape_forward_slash = true,
    encode_invalid_numbers = false,
    encode_keep_buffer = true,
    encode_max_depth = 512,
    encode_number_precision = 17,
    encode_skip_unsupported_value_types = false,
}

local SWITCHES = {[true] = true, on = true, null = "null", [false] = false, off = false}

-- Stores `value` unless it is nil, and returns the setting.
local function configure(settings, name, value)
    if value == nil then return settings[name] end
    local setting = SWITCHES[value]
    if type(settings[name]) == "number" then setting = tonumber(value) end
    if setting == nil then error("bad value for " .. name .. ": " .. tostring(value), 2) end
    settings[name] = setting
    return setting
end

local function raise(ok, result)
    if ok then return result end
    error(result, 0)
end

local function report(ok, result)
    if ok then return result end
    return nil, result
end

local function new(finish)
    local settings = {sparse_convert = true, sparse_ratio = 2, sparse_safe = 10}
    local cjson = {
        _NAME = "cjson",
        _VERSION = "2.1.0",
        null = null,
        empty_array = empty_array,
        array_mt = array_mt,
        empty_array_mt = array_mt,
    }

    for name, default in pairs(DEFAULTS) do
        settings[name] = default
        cjson[name] = function(value) return configure(settings, name, value) end
    end

    function cjson.encode_sparse_array(convert, ratio, safe)
        return configure(settings, "sparse_convert", convert),
            configure(settings, "sparse_ratio", ratio),
            configure(settings, "sparse_safe", safe)
    end

    function cjson.encode(value)
        return finish(encode(value, settings, kind_field, assigned_nulls))
    end

    function cjson.decode(text)
        if type(text) == "number" then text = tostring(text) end
        return finish(decode(text, settings, array_mt))
    end

    function cjson.new()
        return new(finish)
    end

    return cjson
end

package.preload["cjson"] = function() return new(raise) end
package.preload["cjson.safe"] = function() return new(report) end

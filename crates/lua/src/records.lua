-- The Lua side of passing records. Returns the metatable of arrays, the `__newindex` function of maps that hold
-- nulls, and the table in which that function notes which nulls were assigned to.

local KIND_FIELD, KIND_ARRAY, NULLS_ITEM = ...

local getmetatable, rawset = getmetatable, rawset

local assigned_nulls = setmetatable({}, {__mode = "k"})

local function watch_nulls(map, key, value)
    rawset(map, key, value)
    local places = getmetatable(map)[NULLS_ITEM]
    local place = places and places[key]
    if place then
        assigned_nulls[map] = assigned_nulls[map] or {}
        assigned_nulls[map][place] = true
    end
end

return {[KIND_FIELD] = KIND_ARRAY}, watch_nulls, assigned_nulls

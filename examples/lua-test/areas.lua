local cjson = require("cjson")
local cities

function cb_init()
    local file = assert(io.open("areas.json"))
    cities = cjson.decode(file:read("*a"))
    file:close()
end

function add_city(tag, timestamp, record)
    record["caller.city"] = cities[record.number:sub(1, 4)]
    record.number = nil
    return 2, timestamp, record
end

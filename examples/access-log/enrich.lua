function enrich(tag, timestamp, record)
    if record.path == "/healthz" then
        return -1, timestamp, record
    end
    local status = tonumber(record.code)
    return 2, timestamp, {
        client = (record.remote:gsub("%d+$", "0")),
        request = record.method .. " " .. record.path,
        status = status,
        failed = status >= 500,
    }
end

# Reads an access log, parses it, and lets a Lua filter drop, mask and enrich the records.
pipeline:
  inputs:
    - name: tail
      # From the working folder: this one, or the checkout's root.
      path: access.log, examples/access-log/access.log
      parser: nginx
      read_from_head: true
      exit_on_eof: true
  filters:
    - name: lua
      match: "*"
      script: enrich.lua
      call: enrich
  outputs:
    - name: stdout
      match: "*"
      format: json_lines
      json_date_format: iso8601

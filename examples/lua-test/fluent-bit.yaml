# Tests a Lua filter in CI: the run ends by itself, with status 255 if a record breaks a rule of `expect`.
pipeline:
  inputs:
    - name: tail
      path: calls.json
      parser: json
      read_from_head: true
      exit_on_eof: true
  filters:
    - name: lua
      match: "*"
      script: areas.lua
      call: add_city
    - name: expect
      match: "*"
      key_exists: caller.city
      key_not_exists: number
      action: exit
  outputs:
    - name: stdout
      match: "*"
      format: json_lines
      json_date_key: false

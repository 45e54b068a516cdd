# Parse JSON, and pass it through twenty filters.
service:
  flush: 0.2
  grace: 1
  log_level: error

parsers:
  - name: app_json
    format: json
    time_key: time
    time_format: "%Y-%m-%dT%H:%M:%S.%L%z"

pipeline:
  inputs:
    - name: tail
      path: ${BENCH_INPUT}
      tag: app
      read_from_head: true
      exit_on_eof: true
      buffer_chunk_size: 256k
      buffer_max_size: 1m
      parser: app_json
  filters:
    - { name: grep, match: app, exclude: service ^retired1$ }
    - { name: modify, match: app, add: step1 pending }
    - { name: record_modifier, match: app, record: zone1 eu-west-1 }
    - { name: nest, match: app, operation: nest, wildcard: step1, nest_under: stage1 }
    - { name: grep, match: app, exclude: msg password2|secret2 }
    - { name: modify, match: app, add: step2 pending }
    - { name: record_modifier, match: app, record: zone2 eu-west-2 }
    - { name: nest, match: app, operation: nest, wildcard: step2, nest_under: stage2 }
    - { name: grep, match: app, exclude: service ^retired3$ }
    - { name: modify, match: app, add: step3 pending }
    - { name: record_modifier, match: app, record: zone3 eu-west-3 }
    - { name: nest, match: app, operation: nest, wildcard: step3, nest_under: stage3 }
    - { name: grep, match: app, exclude: msg password4|secret4 }
    - { name: modify, match: app, add: step4 pending }
    - { name: record_modifier, match: app, record: zone4 eu-west-4 }
    - { name: nest, match: app, operation: nest, wildcard: step4, nest_under: stage4 }
    - { name: grep, match: app, exclude: service ^retired5$ }
    - { name: modify, match: app, add: step5 pending }
    - { name: record_modifier, match: app, record: zone5 eu-west-5 }
    - { name: nest, match: app, operation: nest, wildcard: step5, nest_under: stage5 }
  outputs:
    - name: stdout
      match: "*"
      format: json_lines
      json_date_format: iso8601

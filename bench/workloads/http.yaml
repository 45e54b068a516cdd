# Text lines to an HTTP receiver, with offsets kept and Fluent Bit's filesystem buffer on.
service:
  flush: 0.2
  grace: 1
  log_level: error
  storage.path: buffer

pipeline:
  inputs:
    - name: tail
      path: ${BENCH_INPUT}
      tag: app
      db: offsets.db
      read_from_head: true
      buffer_chunk_size: 256k
      buffer_max_size: 1m
      storage.type: filesystem
  outputs:
    - name: http
      match: "*"
      host: 127.0.0.1
      port: ${BENCH_RECEIVER_PORT}
      format: json_lines
      json_date_key: false
      retry_limit: false

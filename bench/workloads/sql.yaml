# Parse JSON, and aggregate it by two keys over a hopping window.
# The step is longer than a run: Fluent Bit 5.1.1 crashes at exit once a hopping window has advanced.
service:
  flush: 0.2
  grace: 1
  log_level: error

parsers:
  - name: app_json
    format: json
    time_key: time
    time_format: "%Y-%m-%dT%H:%M:%S.%L%z"

stream_processor:
  - name: traffic
    exec: >-
      CREATE STREAM traffic AS SELECT service, status, COUNT(*) AS hits, AVG(duration_ms), MAX(duration_ms)
      FROM TAG:'app' WINDOW HOPPING (10 MINUTE, ADVANCE BY 5 MINUTE) GROUP BY service, status;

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
  outputs:
    - name: stdout
      match: traffic
      format: json_lines

# Counts one record a second in windows of 4 seconds, of which one starts every 2 seconds. Every full window has 4.
# Without `start_time_sec` and `samples`, it follows the clock and never ends.
service:
  flush: 0.2

stream_processor:
  - name: count
    exec: >-
      CREATE STREAM counts AS SELECT COUNT(*) AS records
      FROM STREAM:ticks WINDOW HOPPING (4 SECOND, ADVANCE BY 2 SECOND);

pipeline:
  inputs:
    - name: dummy
      alias: ticks
      rate: 1
      start_time_sec: 1709287200
      samples: 7
      flush_on_startup: true
  outputs:
    - name: stdout
      match: counts
      format: json_lines
      json_date_format: iso8601

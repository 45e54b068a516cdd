service:
  multiline_buffer_limit: 1M # lossy
pipeline:
  inputs:
    - name: tail
      path: a.log
      routable: off # lossy
      skip_long_lines: on # lossy
      ignore_older: 1h # lossy
      read_newly_discovered_files_from_head: off # lossy
    - name: tail
      path: b.log
      truncate_long_lines: on # lossy
      ignore_older: 0
    - name: tail
      path: c.log
      skip_long_lines: off
      buffer_max_size: 64k # lossy
    - name: udp # lossy
    - name: syslog
      parser: syslog-rfc5424
      mode: udp # lossy
    - name: syslog
      parser: syslog-rfc5424
      mode: tcp
  filters:
    - name: throttle # lossy
      match: "*"
  outputs:
    - name: file
      match: "*"
      retry_limit: 3 # lossy
      storage.total_limit_size: 1G # lossy
      on_missing_field: drop # lossy
      on_limit_reached: drop # lossy
    - name: udp # lossy
      match: "*"
      retry_limit: no_limits
    - name: syslog # lossy
      match: "*"
      syslog_message_key: log
      syslog_maxsize: 1024 # lossy
    - name: forward
      match: "*"
      require_ack_response: off # lossy
    - name: kafka
      match: "*"
      brokers: 127.0.0.1
      rdkafka.request.required.acks: 1 # lossy
    - name: kafka
      match: "*"
      brokers: 127.0.0.1
      rdkafka.acks: 0 # lossy

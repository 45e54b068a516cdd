# A relay of the forward protocol, with acknowledgements on both sides and Fluent Bit's filesystem buffer on.
service:
  flush: 0.2
  grace: 1
  log_level: error
  storage.path: buffer

pipeline:
  inputs:
    - name: forward
      listen: 127.0.0.1
      port: ${BENCH_PORT}
      storage.type: filesystem
  outputs:
    - name: forward
      match: "*"
      host: 127.0.0.1
      port: ${BENCH_RECEIVER_PORT}
      require_ack_response: true
      retry_limit: false

# Runs on each machine: reads the logs and produces them to a topic, each with its tag and time.
parsers:
  - name: app
    format: json
    time_key: time
    time_format: "%Y-%m-%dT%H:%M:%S.%L%z"
pipeline:
  inputs:
    - name: tail
      path: app.log
      tag: app.checkout
      parser: app
      db: offsets.db
      read_from_head: true
  outputs:
    - name: kafka
      match: "*"
      brokers: ${KAFKA_BROKERS:-localhost:9092}
      topics: logs
      format: forward
      rdkafka.compression.type: zstd

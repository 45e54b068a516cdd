# Start as many of these as the topic has partitions, at most. They share it, and commit only what they have delivered.
pipeline:
  inputs:
    - name: kafka
      brokers: ${KAFKA_BROKERS:-localhost:9092}
      topics: logs
      group_id: skidway
      format: forward
  filters:
    - name: grep
      match: app.*
      exclude: level ^debug$
  outputs:
    - name: stdout
      match: "*"

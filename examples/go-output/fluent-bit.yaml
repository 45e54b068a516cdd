# An output of our own, written in Go.
# Run it with: make && skidway -c fluent-bit.yaml

plugins:
  - ./out_logfmt.so

parsers:
  - name: orders
    format: json
    time_key: at
    time_format: '%Y-%m-%dT%H:%M:%S.%L%z'

pipeline:
  inputs:
    - name: tail
      path: orders.log
      tag: shop.orders
      parser: orders
      read_from_head: on
      exit_on_eof: on
  outputs:
    - name: logfmt
      match: shop.*
      prefix: shop

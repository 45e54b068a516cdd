# The tests of fluent-bit.yaml. Run them with `skidway test`.
tests:
  - name: A request is parsed, and the client's address is masked
    lines: |
      192.0.2.7 - - [01/Mar/2024:11:00:00 +0100] "GET /cart?id=4 HTTP/1.1" 200 512 "-" "curl/8.5.0"
    expect:
      stdout:
        - time: 2024-03-01T10:00:00Z
          record:
            client: 192.0.2.0
            request: GET /cart?id=4
            status: 200
            failed: false

  - name: Only server errors count as failed
    records:
      - {remote: 192.0.2.7, method: GET, path: /gone, code: "404"}
      - {remote: 192.0.2.7, method: POST, path: /pay, code: "502"}
    expect:
      stdout:
        - has: {status: 404, failed: false}
        - has: {status: 502, failed: true}
          absent: [remote]

  - name: Health checks are dropped
    lines: |
      192.0.2.1 - - [01/Mar/2024:11:00:01 +0100] "GET /healthz HTTP/1.1" 200 2 "-" "kube-probe/1.29"
    dropped: true

# The container logs of 100 pods: join, merge the JSON payload, add the pod's metadata, send to Elasticsearch.
service:
  flush: 0.2
  grace: 1
  log_level: error

pipeline:
  inputs:
    - name: tail
      path: containers/*.log
      tag: kube.*
      read_from_head: true
      buffer_chunk_size: 256k
      buffer_max_size: 1m
      multiline.parser: docker, cri
  filters:
    - name: kubernetes
      match: kube.*
      kube_url: http://127.0.0.1:${BENCH_RECEIVER_PORT}
      kube_namespace_file: no-such-file
      kube_token_command: echo token
      kube_tag_prefix: kube.containers.
      merge_log: true
      keep_log: false
      k8s-logging.parser: true
      k8s-logging.exclude: true
  outputs:
    - name: es
      match: kube.*
      host: 127.0.0.1
      port: ${BENCH_RECEIVER_PORT}
      logstash_format: true
      suppress_type_name: true
      retry_limit: false

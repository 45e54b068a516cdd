# yaml-language-server: $schema=/usr/share/skidway/schema.json
# A start for your own config. Check it with: skidway --config FILE --dry-run
pipeline:
  inputs:
    - name: tail
      path: /var/log/app/*.log
      tag: app.*
  outputs:
    - name: stdout
      match: "*"
      format: json_lines

# yaml-language-server: $schema=/usr/share/skidway/schema.json
# A start for your own config. Check it with: skidway check /etc/skidway/skidway.yaml
pipeline:
  inputs:
    - name: tail
      path: /var/log/app/*.log
      tag: app.*
  outputs:
    - name: stdout
      match: "*"
      format: json_lines

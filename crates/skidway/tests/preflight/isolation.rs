//! `skidway test` leaves the network and all saved state alone.

use std::io::ErrorKind;
use std::net::TcpListener;

use super::{assert_passes, contents};
use crate::support::Folder;

/// Runs the files' cases, with `PORT` as that of a server that must not hear from them.
#[track_caller]
fn assert_leaves_no_trace(files: &[(&str, &str)], cases: usize) {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = server.local_addr().unwrap().port().to_string();
    let texts: Vec<_> =
        files.iter().map(|(_, text)| text.replace("PORT", &port).replace("ID", &"a".repeat(64))).collect();
    let folder = Folder::with(&files.iter().zip(&texts).map(|((name, _), text)| (*name, &**text)).collect::<Vec<_>>());
    let before = contents(&folder.path(""));
    assert_passes(&folder, cases);
    assert_eq!(contents(&folder.path("")), before);
    server.set_nonblocking(true).unwrap();
    assert_eq!(server.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
}

#[test]
fn a_node_agent_runs_with_no_cluster() {
    let config = "\
service: {storage.path: storage, log_file: own.log}
pipeline:
  inputs:
    - {name: tail, path: /var/log/containers/*.log, tag: kube.*, multiline.parser: cri, db: offsets.db}
  filters:
    - {name: kubernetes, match: kube.*, kube_url: 'http://127.0.0.1:PORT', merge_log: on, k8s-logging.exclude: on}
  outputs:
    - {name: http, match: '*', host: 127.0.0.1, port: PORT}
";
    let tests = "\
tests:
  - name: With no pods, the names come from the path
    path: &path /var/log/containers/cart-1_shop_app-ID.log
    lines: &lines |
      2024-03-01T10:00:00Z stdout F {\"level\": \"info\"}
    expect:
      http:
        - has: {level: info, kubernetes: {pod_name: cart-1, namespace_name: shop, container_name: app}}
  - path: *path
    lines: *lines
    pods:
      - metadata: {name: cart-1, namespace: shop, labels: {team: sales}}
    expect:
      http:
        - has: {kubernetes: {pod_name: cart-1, labels: {team: sales}}}
  - path: *path
    lines: *lines
    pods:
      - metadata: {name: cart-1, namespace: shop, annotations: {fluentbit.io/exclude: 'true'}}
    dropped: true
  - name: A pod that is not among those given
    path: *path
    lines: *lines
    pods:
      - metadata: {name: other, namespace: shop}
    expect:
      http:
        - absent: [kubernetes.labels]
";
    assert_leaves_no_trace(&[("main.yaml", config), ("main.test.yaml", tests), ("offsets.db", "as it was")], 4);
}

#[test]
fn fluentd_and_its_ruby_plugins_get_no_socket_and_no_storage() {
    let config = "\
<system>
  root_dir root
</system>
<source>
  @type tail
  path /var/log/containers/*.log
  pos_file offsets.pos
  tag kubernetes.*
  <parse>
    @type json
  </parse>
</source>
<filter **>
  @type kubernetes_metadata
  kubernetes_url http://127.0.0.1:PORT
</filter>
<filter **>
  @type caller
  <storage>
    @type local
    persistent true
    path count.json
  </storage>
</filter>
<match **>
  @type file
  path out
</match>
";
    let plugin = "\
require 'socket'
class Caller < Fluent::Plugin::Filter
  Fluent::Plugin.register_filter('caller', self)
  helpers :storage

  def configure(conf)
    super
    @storage = storage_create(conf: conf.elements('storage').first)
  end

  def filter(_tag, _time, record)
    @storage.put(:count, (@storage.get(:count) || 0) + 1)
    TCPSocket.new('127.0.0.1', PORT)
    record
  rescue SystemCallError => e
    record.merge('error' => e.class.name, 'count' => @storage.get(:count))
  end
end
";
    let tests = "\
tests:
  - path: /var/log/containers/cart-1_shop_app-ID.log
    lines: ['{}']
    expect:
      file:
        - has: {error: 'Errno::ENETUNREACH', count: 1, kubernetes: {pod_name: cart-1}}
  - tag: kubernetes.var.log.containers.cart-1_shop_app-ID.log
    records: [{kubernetes: {labels: {team: sales}}}]
    expect:
      file:
        - has: {count: 1, kubernetes: {labels: {team: sales}}}
  - path: /var/log/containers/cart-1_shop_app-ID.log
    lines: ['{}']
    pods:
      - metadata: {name: cart-1, namespace: shop, labels: {team: sales}}
      - {kind: Namespace, metadata: {name: shop, labels: {env: test}}}
    expect:
      file:
        - has: {kubernetes: {labels: {team: sales}, namespace_labels: {env: test}}}
";
    let state = [("offsets.pos", "as it was"), ("count.json", "{\"count\": 7}")];
    let files =
        [("fluent.conf", config), ("plugins/caller.rb", plugin), ("fluent.test.yaml", tests), state[0], state[1]];
    assert_leaves_no_trace(&files, 3);
}

"""The `kubernetes` and `kubernetes_metadata` filters, against a real API server."""

import json
import re
import secrets
import signal
import ssl
import threading
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from typing import Any

from peers import Section

from ._cluster import CONDA, DEBIAN, Cluster, Object
from .harness import Lab, Store, request, require, wait_until

FLUENTD_CONFIG = """
<source>
  @type tail
  path {logs}/*.log
  pos_file positions
  tag kubernetes.*
  read_from_head true
  <parse>
    @type regexp
    expression /^\\S+ (?<stream>\\S+) F (?<log>.*)$/
  </parse>
</source>
<filter kubernetes.**>
  @type kubernetes_metadata
  secret_dir account
  annotation_match ["^example"]
</filter>
<match kubernetes.**>
  @type stdout
  <format>
    @type json
  </format>
</match>
"""


class Node:
    """A node with a namespace of its own, and an agent that is set up as a DaemonSet's pod would be."""

    def __init__(self, lab: Lab, cluster: Cluster, name: str, verbs: Sequence[str] = ("get", "list", "watch")) -> None:
        self.cluster, self.name, self.agent, self.numbers = cluster, name, lab.agent(), count()
        self.pods = f"/api/v1/namespaces/{name}/pods"
        self.namespace = cluster.create_namespace(name, {"team": "a"})
        self.token = cluster.create_reader(name, verbs)
        self.agent.environment |= cluster.mount_account(self.agent.folder / "account", name, self.token)
        self.agent.environment |= {"HOSTNAME": "agent", "K8S_NODE_NAME": "", "NODE_NAME": ""}
        self.logs = self.agent.folder / "var/log/containers"
        self.logs.mkdir(parents=True)
        self.run_pod("agent")

    def start_fluent_bit(self, options: Section | None = None) -> None:
        tail = {"name": "tail", "path": "var/log/containers/*.log", "tag": "kube.*", "multiline.parser": "cri"}
        files = {"ca": "ca.crt", "token": "token", "namespace": "namespace"}
        account = {f"kube_{option}_file": f"account/{name}" for option, name in files.items()}
        self.agent.configure(
            [{**tail, "read_from_head": "on"}],
            [{"name": "stdout", "match": "*", "format": "json_lines"}],
            service={"http_server": "on", "http_listen": "127.0.0.1", "http_port": self.agent.port},
            filters=[{"name": "kubernetes", "match": "kube.*", **account, **(options or {})}],
        )
        self.agent.start()

    def start_fluentd(self) -> None:
        self.agent.write_config("fluent.conf", FLUENTD_CONFIG.format(logs=self.logs))
        self.agent.start()

    def run_pod(self, name: str, annotations: Mapping[str, str] | None = None) -> Object:
        """Creates a pod, and gives it the status that a kubelet would."""
        container = {"name": "app", "image": "registry.example.com/app:1"}
        metadata = {"name": name, "labels": {"version": "v1"}, "annotations": annotations}
        spec = {"nodeName": self.name, "containers": [container]}
        self.cluster.call("POST", self.pods, {"metadata": metadata, "spec": spec})
        ids = {"imageID": "registry.example.com/app@sha256:ab", "containerID": f"cri-o://{secrets.token_hex(32)}"}
        status = {"podIP": "198.51.100.7", "containerStatuses": [container | ids]}
        return self.cluster.call("PATCH", f"{self.pods}/{name}/status", {"status": status})

    def delete(self, pod: Object) -> None:
        self.cluster.call("DELETE", f"{self.pods}/{pod['metadata']['name']}?gracePeriodSeconds=0")

    def write(self, pod: Object, line: str, stream: str = "stdout") -> None:
        name = f"var/log/containers/{pod['metadata']['name']}_{self.name}_app-{container_id(pod)}.log"
        self.agent.append(f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%S.%f}000Z {stream} F {line}\n", name)

    def record_with(self, text: str) -> Object:
        def lines() -> list[str]:
            all_lines = self.agent.messages().splitlines(keepends=True)
            return [line for line in all_lines if line[0] == "{" and line[-1] == "\n" and text in line]

        wait_until(lambda: bool(lines()), f"no record has {text!r}")
        return dict(json.loads(lines()[0]))

    def next_record(self, pod: Object) -> Object:
        """Has the pod write a line, and returns what becomes of it."""
        line = f"seq={next(self.numbers)};"
        self.write(pod, line)
        return self.record_with(line)

    def metadata(self, pod: Object) -> Any:
        return self.next_record(pod).get("kubernetes", {})

    def relabel(self, pod: Object, version: str) -> None:
        """Returns once records show the new label, and so the agent has had every earlier event too."""
        change = {"metadata": {"labels": {"version": version}}}
        self.cluster.call("PATCH", f"{self.pods}/{pod['metadata']['name']}", change)
        wait_until(lambda: self.metadata(pod).get("labels") == {"version": version}, f"{version} never showed")

    def require_own_metadata(self, pod: Object) -> None:
        require_equal(self.metadata(pod).get("pod_id"), pod["metadata"]["uid"])


def container_id(pod: Object) -> str:
    return str(pod["status"]["containerStatuses"][0]["containerID"]).removeprefix("cri-o://")


def require_equal(got: object, wanted: object) -> None:
    require(got == wanted, f"got {got}, not {wanted}")


def common_fields(pod: Object) -> Object:
    return {
        "pod_name": "cart-0",
        "namespace_name": pod["metadata"]["namespace"],
        "pod_id": pod["metadata"]["uid"],
        "labels": {"version": "v1"},
        "annotations": {"example.com/owner": "Zoë"},
        "host": pod["spec"]["nodeName"],
        "pod_ip": "198.51.100.7",
        "container_name": "app",
        "container_image": "registry.example.com/app:1",
    }


def follow_changes(node: Node, cart: Object) -> str:
    node.relabel(cart, "v2")
    job = node.run_pod("job")
    node.delete(job)
    node.relabel(cart, "v3")
    node.require_own_metadata(job)
    node.delete(cart)
    node.require_own_metadata(node.run_pod("cart-0"))
    node.require_own_metadata(cart)
    require(node.token not in node.agent.messages(), "the token is in the log")
    require_equal(node.agent.stop(), 0)
    return "every field, changed labels, a pod deleted before its log was read, and two pods of one name"


def fluent_bit(lab: Lab, cluster: Cluster) -> str:
    node = Node(lab, cluster, "fluent-bit")
    cart = node.run_pod("cart-0", {"example.com/owner": "Zoë"})
    node.start_fluent_bit({"namespace_labels": "on"})
    record = node.next_record(cart)
    ids = {"docker_id": container_id(cart), "container_hash": "registry.example.com/app@sha256:ab"}
    require_equal(record.get("kubernetes"), common_fields(cart) | ids)
    namespace = {"name": node.name, "labels": node.namespace["metadata"]["labels"]}
    require_equal(record.get("kubernetes_namespace"), namespace)
    return follow_changes(node, cart)


def fluentd(lab: Lab, cluster: Cluster) -> str:
    node = Node(lab, cluster, "fluentd")
    cart = node.run_pod("cart-0", {"example.com/owner": "Zoë"})
    node.agent.environment["K8S_NODE_NAME"] = node.name
    node.start_fluentd()
    record = node.next_record(cart)
    own_fields = {
        "container_image_id": "registry.example.com/app@sha256:ab",
        "master_url": f"{cluster.url}/api",
        "namespace_id": node.namespace["metadata"]["uid"],
        "namespace_labels": node.namespace["metadata"]["labels"],
    }
    require_equal(record.get("kubernetes"), common_fields(cart) | own_fields)
    require_equal(record.get("docker"), {"container_id": container_id(cart)})
    cluster.call("PATCH", f"/api/v1/namespaces/{node.name}", {"metadata": {"labels": {"team": "b"}}})
    wait_until(lambda: node.metadata(cart)["namespace_labels"]["team"] == "b", "the namespace's label never changed")
    return follow_changes(node, cart)


def annotations_with_only_the_right_to_get(lab: Lab, cluster: Cluster) -> str:
    node = Node(lab, cluster, "annotated", ["get"])
    pod = node.run_pod("web", {"fluentbit.io/parser_stdout": "logfmt", "fluentbit.io/exclude_stderr": "true"})
    node.write(pod, "unwanted", "stderr")
    node.write(pod, "level=warn msg=slow")
    node.start_fluent_bit({"merge_log": "on", "k8s-logging.parser": "on", "k8s-logging.exclude": "on"})
    require_equal(node.record_with("slow").get("level"), "warn")
    require("unwanted" not in node.agent.messages(), "an excluded line came out")
    node.agent.wait_for_message("may not be watched")
    return "the first lines of a pod were parsed and excluded as it asked"


def kubelet(lab: Lab, cluster: Cluster) -> str:
    """A kubelet needs a container runtime, so this one is a stand-in, whose certificate names only its node."""
    node = Node(lab, cluster, "kubelet")

    class Kubelet(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            token = self.headers["Authorization"].removeprefix("Bearer ")
            status, pods = cluster.request("GET", node.pods, token=token) if self.path == "/pods" else (404, b"")
            self.wfile.write(b"HTTP/1.0 %d \r\nContent-Length: %d\r\n\r\n%s" % (status, len(pods), pods))

    new = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2"
    lab.run(f"{new} -subj /CN=ca -keyout ca.key -out ca.crt".split())
    extensions = "-addext subjectAltName=DNS:node1.example.com -addext basicConstraints=CA:FALSE"
    lab.run(f"{new} -subj /CN=node1 -keyout node.key -out node.crt -CA ca.crt -CAkey ca.key {extensions}".split())
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(lab.folder / "node.crt", lab.folder / "node.key")
    server = lab.cleanup.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), Kubelet))
    server.socket = tls.wrap_socket(server.socket, server_side=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    lab.cleanup.callback(server.shutdown)
    # The API server is not of this authority, so only the kubelet can have answered.
    trust = {"kube_ca_file": lab.folder / "ca.crt"}
    node.start_fluent_bit({"use_kubelet": "on", "kubelet_port": server.server_address[1], **trust})
    for name in ("first", "later"):
        node.require_own_metadata(node.run_pod(name))
    return "2 pods from the kubelet, over TLS and with the account's token"


def outage(lab: Lab, cluster: Cluster) -> str:
    node = Node(lab, cluster, "outage")
    cart = node.run_pod("cart-0")
    unknown = {"metadata": {"name": "unknown"}, "status": cart["status"]}
    node.start_fluent_bit()
    node.relabel(cart, "v2")
    cluster.server.send_signal(signal.SIGSTOP)
    try:
        node.require_own_metadata(cart)
        require_equal(node.metadata(unknown), {})
        metrics = request(node.agent.port, "GET", "/api/v2/metrics/prometheus")[1].decode()
        require_equal(re.findall(r"records_without_metadata_total\{.*\} (\d+)", metrics), ["1"])
        cluster.server.kill()
        node.require_own_metadata(cart)
    finally:
        cluster.server.kill()
        cluster.server.start()
    node.relabel(cart, "v3")
    node.require_own_metadata(node.run_pod("later"))
    return "known pods kept their metadata, an unknown one's line went on and was counted, and the watch came back"


STORE = Store(
    Cluster,
    [fluent_bit, fluentd, annotations_with_only_the_right_to_get, kubelet, outage],
    conda=CONDA,
    debian=DEBIAN,
)

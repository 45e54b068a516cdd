"""A real Kubernetes API server on loopback, with RBAC. It has no controllers and no kubelet, so no pod ever runs."""

import http.client
import json
import secrets
import ssl
from collections.abc import Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from .harness import PATIENCE, Lab, accepts, free_port, require

CONDA = ["kubernetes-server=1.34", "etcd"]
DEBIAN = ["openssl"]
RBAC = "/apis/rbac.authorization.k8s.io/v1"

Object = dict[str, Any]


class Cluster:
    """Pass it to `Store` as `start`, with `CONDA` and `DEBIAN`."""

    def __init__(self, lab: Lab) -> None:
        self.port, self.admin_token = free_port(), secrets.token_hex(16)
        self.url = f"https://127.0.0.1:{self.port}"
        self.ca_file = lab.folder / "certificates/apiserver.crt"
        etcd = _start_etcd(lab)
        (lab.folder / "tokens.csv").write_text(f"{self.admin_token},admin,admin,system:masters\n")
        lab.run(["openssl", "genrsa", "-out", "accounts.key", "2048"])
        command = [
            "kube-apiserver",
            f"--etcd-servers={etcd}",
            "--bind-address=127.0.0.1",
            f"--secure-port={self.port}",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            f"--cert-dir={self.ca_file.parent}",
            "--token-auth-file=tokens.csv",
            "--authorization-mode=RBAC",
            f"--service-account-issuer={self.url}",
            "--service-account-key-file=accounts.key",
            "--service-account-signing-key-file=accounts.key",
            "--service-cluster-ip-range=192.0.2.0/24",
            # It would refuse each pod until a controller has made its namespace's default account.
            "--disable-admission-plugins=ServiceAccount",
            "--allow-privileged",
        ]
        self.server = lab.serve("kube-apiserver", command, ready=lambda: self.request("GET", "/readyz")[0] == 200)

    def request(self, method: str, path: str, body: Object | None = None, token: str = "") -> tuple[int, bytes]:
        """As the administrator, unless a token is given."""
        content_type = "application/merge-patch+json" if method == "PATCH" else "application/json"
        headers = {"Authorization": f"Bearer {token or self.admin_token}", "Content-Type": content_type}
        tls = ssl.create_default_context(cafile=self.ca_file)
        with closing(http.client.HTTPSConnection("127.0.0.1", self.port, timeout=PATIENCE, context=tls)) as connection:
            connection.request(method, path, json.dumps(body) if body else None, headers)
            response = connection.getresponse()
            return response.status, response.read()

    def call(self, method: str, path: str, body: Object | None = None) -> Object:
        """The answer to a request that must succeed."""
        status, answer = self.request(method, path, body)
        require(status < 300, f"{method} {path} got {status}: {answer!r}")
        return dict(json.loads(answer))

    def create_namespace(self, name: str, labels: Mapping[str, str] | None = None) -> Object:
        return self.call("POST", "/api/v1/namespaces", {"metadata": {"name": name, "labels": labels}})

    def create_reader(self, namespace: str, verbs: Sequence[str]) -> str:
        """The token of a new service account that may do this to all pods and namespaces."""
        accounts, metadata = f"/api/v1/namespaces/{namespace}/serviceaccounts", {"name": namespace}
        self.call("POST", accounts, {"metadata": metadata})
        rule = {"apiGroups": [""], "resources": ["pods", "namespaces"], "verbs": verbs}
        self.call("POST", f"{RBAC}/clusterroles", {"metadata": metadata, "rules": [rule]})
        binding = {
            "metadata": metadata,
            "roleRef": {"kind": "ClusterRole", **metadata},
            "subjects": [{"kind": "ServiceAccount", "namespace": namespace, **metadata}],
        }
        self.call("POST", f"{RBAC}/clusterrolebindings", binding)
        return str(self.call("POST", f"{accounts}/{namespace}/token", {"spec": {}})["status"]["token"])

    def mount_account(self, folder: Path, namespace: str, token: str) -> dict[str, str]:
        """Writes the files that a pod has of its service account, and returns the variables that name the server."""
        folder.mkdir(parents=True)
        for name, text in {"ca.crt": self.ca_file.read_text(), "namespace": namespace, "token": token}.items():
            (folder / name).write_text(text)
        return {"KUBERNETES_SERVICE_HOST": "127.0.0.1", "KUBERNETES_SERVICE_PORT": str(self.port)}


def _start_etcd(lab: Lab) -> str:
    port, peers = free_port(), f"http://127.0.0.1:{free_port()}"
    url = f"http://127.0.0.1:{port}"
    command = [
        "etcd",
        f"--listen-client-urls={url}",
        f"--advertise-client-urls={url}",
        f"--listen-peer-urls={peers}",
        f"--initial-advertise-peer-urls={peers}",
        f"--initial-cluster=default={peers}",
    ]
    lab.serve("etcd", command, ready=lambda: accepts(port))
    return url

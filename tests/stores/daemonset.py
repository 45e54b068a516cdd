"""The DaemonSet's manifest, against a real API server. No kubelet runs its pod, so the test plays that part."""

import json
from pathlib import Path

from ._cluster import CONDA, DEBIAN, Cluster, Object
from .harness import Lab, Store, accepts, free_port, request, require, wait_until

MANIFEST = Path(__file__).parents[2] / "packaging/daemonset.yaml"
NODE = "node-1"


def objects() -> dict[str, Object]:
    import yaml

    return {each["kind"]: each for each in yaml.safe_load_all(MANIFEST.read_text())}


def create(cluster: Cluster, item: Object) -> tuple[int, bytes]:
    group = "api/v1" if item["apiVersion"] == "v1" else f"apis/{item['apiVersion']}"
    scope = f"/namespaces/{item['metadata']['namespace']}" if "namespace" in item["metadata"] else ""
    return cluster.request("POST", f"/{group}{scope}/{item['kind'].lower()}s?fieldValidation=Strict", item)


def start(lab: Lab) -> Cluster:
    cluster = Cluster(lab)
    for item in objects().values():
        status, answer = create(cluster, item)
        require(status == 201, f"the {item['kind']} got {status}: {answer!r}")
    return cluster


def pod(name: str, spec: Object, labels: Object) -> Object:
    metadata = {"name": name, "namespace": "skidway", "labels": labels}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": {**spec, "nodeName": NODE}}


def its_pod_is_admitted(_: Lab, cluster: Cluster) -> str:
    spec = objects()["DaemonSet"]["spec"]["template"]["spec"]
    status, answer = create(cluster, pod("skidway-0", spec, {}))
    require(status == 201, f"the pod got {status}: {answer!r}")
    require(create(cluster, pod("slip", {**spec, "volume": []}, {}))[0] == 400, "the server takes unknown fields")
    return f"the server took {len(objects())} objects and the pod, with strict validation"


def its_config_runs_with_its_account(lab: Lab, cluster: Cluster) -> str:
    import yaml

    agent, port, account = lab.agent(), free_port(), lab.folder / "account"
    token = cluster.call("POST", "/api/v1/namespaces/skidway/serviceaccounts/skidway/token", {"spec": {}})
    agent.environment |= {**cluster.mount_account(account, "skidway", token["status"]["token"]), "NODE_NAME": NODE}
    text = objects()["ConfigMap"]["data"]["skidway.yaml"]
    config = yaml.safe_load(text.replace("/var/log", str(agent.folder)))
    config["service"] |= {"http_listen": "127.0.0.1", "http_port": port}
    config["pipeline"]["inputs"][0]["read_from_head"] = True
    config["pipeline"]["filters"][0] |= {
        "kube_tag_prefix": f"kube{agent.folder}/containers/".replace("/", "."),
        **{f"kube_{key}_file": str(account / name) for key, name in {"ca": "ca.crt", "token": "token"}.items()},
        "kube_namespace_file": str(account / "namespace"),
    }
    agent.write_config("skidway.yaml", yaml.safe_dump(config))

    create(cluster, pod("cart", {"containers": [{"name": "app", "image": "cart"}]}, {"team": "shop"}))
    for name, order in {"skidway-0_skidway_skidway": 0, "cart_skidway_app": 1041}.items():
        agent.append(f'2024-03-01T10:00:00Z stdout F {{"order":{order}}}\n', f"containers/{name}-{'0' * 64}.log")
    agent.start()
    agent.wait_for_message('"order":1041')
    [container] = objects()["DaemonSet"]["spec"]["template"]["spec"]["containers"]
    paths = [container[probe]["httpGet"]["path"] for probe in ["livenessProbe", "readinessProbe"]]
    wait_until(lambda: accepts(port) and all(request(port, "GET", path)[0] == 200 for path in paths), "a probe fails")
    require(agent.stop() == 0, "it didn't end well")
    records = [json.loads(line) for line in agent.messages().splitlines() if line.startswith("{")]
    require([each["kubernetes"]["labels"] for each in records] == [{"team": "shop"}], f"it wrote {records}")
    require("warn" not in agent.messages(), "it warned")
    return "a pod's line has its labels, its own log is left out, and both probes pass"


STORE = Store(
    start, [its_pod_is_admitted, its_config_runs_with_its_account], conda=CONDA, debian=DEBIAN, pypi=["PyYAML==6.0.5"]
)

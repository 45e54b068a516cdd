"""The `es` and `opensearch` outputs, and Fluentd's two, against one node of OpenSearch."""

import json
import os
import shutil
from typing import Any

from .harness import Lab, Rig, Store, free_port, numbered, request, require, wait_until

# Without the optimizing compiler, the server starts sooner.
JVM = "-Xms384m -Xmx384m -XX:TieredStopAtLevel=1"


def start(lab: Lab) -> int:
    # It writes to its own folder, and the package lacks `plugins`.
    port, home = free_port(), lab.folder / "opensearch"
    shutil.copytree(lab.conda / "libexec/opensearch", home)
    (home / "plugins").mkdir(exist_ok=True)
    settings = {
        "discovery.type": "single-node",
        "network.host": "127.0.0.1",
        "http.port": port,
        "transport.port": free_port(),
        "http.max_content_length": "1mb",
        "cluster.routing.allocation.disk.threshold_enabled": False,
    }
    (home / "config/opensearch.yml").write_text(json.dumps(settings))
    # It refuses to run as root.
    user = "nobody" if os.geteuid() == 0 else None
    if user:
        for path in [lab.folder, *lab.folder.rglob("*")]:
            shutil.chown(path, user)
    environment = {
        "OPENSEARCH_JAVA_HOME": str(lab.conda / "lib/jvm"),
        "OPENSEARCH_JAVA_OPTS": JVM,
        "OPENSEARCH_HOME": str(home),
        "OPENSEARCH_TMPDIR": str(lab.folder),
    }
    healthy = "/_cluster/health?wait_for_status=yellow&timeout=1s"
    lab.serve(
        "opensearch", [home / "bin/opensearch"], lambda: request(port, "GET", healthy)[0] == 200, environment, user
    )
    return port


def ask(port: int, method: str, path: str, body: object = None) -> Any:
    content = None if body is None else json.dumps(body).encode()
    status, reply = request(port, method, path, content, {"Content-Type": "application/json"})
    require(status < 300, f"{method} {path} got {status}: {reply[:400]!r}")
    return json.loads(reply)


def read_back(port: int, index: str, count: int) -> list[Any]:
    """The hits in what `index` matches, once there are `count`. More is a failure."""

    def stored() -> int:
        request(port, "POST", f"/{index}/_refresh")
        return int(json.loads(request(port, "GET", f"/{index}/_count")[1]).get("count", 0))

    wait_until(lambda: stored() >= count, f"{index} has fewer than {count} documents")
    hits: list[Any] = ask(port, "GET", f"/{index}/_search?size=10000")["hits"]["hits"]
    require(len(hits) == count, f"{index} has {len(hits)} documents, not {count}")
    return hits


def require_lines(port: int, index: str, lines: str) -> None:
    found = sorted(hit["_source"]["log"] for hit in read_back(port, index, lines.count("\n")))
    require(found == sorted(lines.splitlines()), f"the lines in {index} differ")


def output(name: str, port: int, **options: object) -> dict[str, object]:
    return {"name": name, "match": "*", "host": "127.0.0.1", "port": port, **options}


def append_records(agent: Rig, *records: object) -> None:
    agent.append("".join(f"{json.dumps(record)}\n" for record in records))


def helm_chart_defaults(lab: Lab, port: int) -> str:
    """They send `_type`, which this server refuses, and here in requests that are too large for it."""
    agent, lines = lab.agent(), numbered(0, 3000, padding=500)
    agent.append(lines)
    agent.configure([agent.tail()], [output("es", port, logstash_format="on", retry_limit="false")], {"flush": 1})
    agent.start()
    require_lines(port, "logstash-*", lines)
    return "3000 lines read back, each once"


def one_bad_document(lab: Lab, port: int) -> str:
    """Of three records in a compressed request, one doesn't fit the mapping, and one has an id that looks like JSON."""
    ask(port, "PUT", "/mapped", {"mappings": {"properties": {"n": {"type": "long"}}}})
    agent, odd = lab.agent(), 'a"}}\n{"delete":{"_index":"mapped","_id":"first\\'
    append_records(agent, {"id": "first", "n": 1}, {"id": "bad", "n": "many"}, {"id": odd, "n": 3})
    options = output("opensearch", port, index="mapped", id_key="id", compress="gzip")
    agent.configure([agent.tail({"parser": "json"})], [options])
    agent.start()
    require({hit["_id"] for hit in read_back(port, "mapped", 2)} == {"first", odd}, "the ids differ")
    wait_until(lambda: bool(agent.state("dead-letters/*") and agent.ask("dead-letters", "show")), "no dead letter")
    [letter] = agent.ask("dead-letters", "show")
    require(letter["record"]["id"] == "bad" and "mapper_parsing_exception" in letter["reason"], f"it is {letter}")
    return "2 stored, and 1 dead letter with the server's reason"


def blocked_index(lab: Lab, port: int) -> str:
    """The config's index takes no writes for a while."""
    ask(port, "PUT", "/blocked", {"settings": {"index.blocks.write": True}})
    agent = lab.agent()
    append_records(agent, *({"n": n} for n in range(200)))
    agent.configure([agent.tail({"parser": "json"})], [output("opensearch", port, index="blocked")])
    agent.start()
    agent.wait_for_message("cluster_block_exception")
    ask(port, "PUT", "/blocked/_settings", {"index.blocks.write": False})
    require(sorted(hit["_source"]["n"] for hit in read_back(port, "blocked", 200)) == list(range(200)), "they differ")
    return "200 records read back, each once"


def blocked_index_of_a_record(lab: Lab, port: int) -> str:
    """One of the indices that records choose takes no writes, and the others go on."""
    ask(port, "PUT", "/team-b", {"settings": {"index.blocks.write": True}})
    agent = lab.agent()
    append_records(agent, {"team": "b"}, {"team": "a"})
    agent.configure([agent.tail({"parser": "json"})], [output("opensearch", port, index="team-$team")])
    agent.start()
    agent.wait_for_message("set aside 1 record")
    append_records(agent, {"team": "a"})
    require([hit["_source"]["team"] for hit in read_back(port, "team-*", 2)] == ["a", "a"], "they differ")
    return "2 stored, and 1 dead letter"


def repeats_in_a_data_stream(lab: Lab, port: int) -> str:
    """With `generate_id`, a record that is sent again is neither stored twice nor a dead letter."""
    ask(port, "PUT", "/_index_template/stream", {"index_patterns": ["stream"], "data_stream": {}})
    agent = lab.agent()
    append_records(agent, *({"time": "2024-03-01T10:00:00.25Z", "n": n} for n in [1, 2, 1, 3]))
    source = agent.tail({"parser": "docker", "exit_on_eof": "on"})
    agent.configure([source], [output("es", port, index="stream", generate_id="on")], {"grace": 60})
    agent.start()
    require(agent.exit_status() == 0 and not agent.state("dead-letters/*"), "not all counted as delivered")
    stamps = {hit["_source"]["@timestamp"] for hit in read_back(port, "stream", 3)}
    require(stamps == {"2024-03-01T10:00:00.250Z"}, f"the times are {stamps}")
    return "3 documents of 4 records"


def start_fluentd(agent: Rig, port: int, match: str) -> None:
    agent.write_config(
        "fluent.conf",
        f"""
        <source>
          @type tail
          path app.log
          tag shop.web
          read_from_head true
          <parse>
            @type json
          </parse>
        </source>
        <match **>
          host 127.0.0.1
          port {port}
          {match}
          <buffer>
            flush_interval 0.2
          </buffer>
        </match>
        """,
    )
    agent.start()


def fluentd_template_and_upserts(lab: Lab, port: int) -> str:
    agent = lab.agent()
    template = {
        "index_patterns": ["PREFIX-*"],
        "template": {"mappings": {"properties": {"state": {"type": "keyword"}}}},
    }
    (agent.folder / "template.json").write_text(json.dumps(template))
    at = "2024-03-01T10:00:00+02:00"
    append_records(agent, {"id": 7, "at": at, "state": "new", "sum": 5}, {"id": 7, "at": at, "state": "paid"})
    match = """
          @type opensearch
          logstash_format true
          logstash_prefix ${tag[0]}
          time_key at
          id_key id
          write_operation upsert
          template_name shop
          template_file template.json
          customize_template {"PREFIX": "${tag[0]}"}
          use_legacy_template false"""
    start_fluentd(agent, port, match)
    wait_until(lambda: read_back(port, "shop-2024.03.01", 1)[0]["_source"]["state"] == "paid", "it was not updated")
    [hit] = read_back(port, "shop-2024.03.01", 1)
    require((hit["_id"], hit["_source"]["sum"]) == ("7", 5), f"it is {hit}")
    fields = ask(port, "GET", "/shop-2024.03.01/_mapping")["shop-2024.03.01"]["mappings"]["properties"]
    require((fields["state"]["type"], fields["@timestamp"]["type"]) == ("keyword", "date"), f"the fields are {fields}")
    return "one document, mapped as the template says"


def fluentd_rollover_alias(lab: Lab, port: int) -> str:
    """As in Fluentd's Helm chart, the server is not asked for its version."""
    agent = lab.agent()
    (agent.folder / "template.json").write_text(json.dumps({"index_patterns": ["rolling-*"]}))
    append_records(agent, {"log": "one"}, {"log": "two"})
    match = """
          @type elasticsearch
          verify_es_version_at_startup false
          index_name rolling
          template_name rolling
          template_file template.json
          rollover_index true
          deflector_alias rolling"""
    start_fluentd(agent, port, match)
    require_lines(port, "rolling-default-*-000001", "one\ntwo\n")
    return "2 records read back from the alias's first index"


STORE = Store(
    start,
    [
        helm_chart_defaults,
        one_bad_document,
        blocked_index,
        blocked_index_of_a_record,
        repeats_in_a_data_stream,
        fluentd_template_and_upserts,
        fluentd_rollover_alias,
    ],
    conda=["opensearch=2.19.1", "openjdk=21"],
)

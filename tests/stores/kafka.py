"""Kafka, against librdkafka's mock cluster. confluent-kafka hosts it, and is the other producer and consumer.

The cluster makes a topic of four partitions when it is first named, and keeps 5 MiB of each.
"""

import json
import os
import re
import signal
import socket
import ssl
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .harness import PATIENCE, Lab, Rig, Store, numbered, require, wait_until

EXAMPLE = Path(__file__).parents[2] / "examples/kafka"
PARTITIONS = 4
# A rebalance of the mock cluster takes nearly as long as a session.
QUICK_GROUP = {"rdkafka.session.timeout.ms": 6000, "rdkafka.heartbeat.interval.ms": 500}
TO_FILE: dict[str, Any] = {"name": "file", "match": "*", "file": "out.txt"}


@dataclass
class Cluster:
    host: Any
    brokers: str

    def produce(self, topic: str, payloads: list[bytes], **options: Any) -> None:
        for payload in payloads:
            self.host.produce(topic, payload, **options)
        require(self.host.flush(PATIENCE) == 0, "the cluster took no messages")

    def consumer(self, group: str) -> Any:
        from confluent_kafka import Consumer

        return Consumer({"bootstrap.servers": self.brokers, "group.id": group, "enable.auto.commit": False})

    def partitions(self, topic: str) -> list[Any]:
        from confluent_kafka import TopicPartition

        self.host.list_topics(topic, PATIENCE)
        return [TopicPartition(topic, number, 0) for number in range(PARTITIONS)]

    def read(self, topic: str, count: int) -> list[Any]:
        reader = self.consumer("reader")
        reader.assign(self.partitions(topic))
        messages: list[Any] = reader.consume(count, PATIENCE)
        reader.close()
        require(len(messages) == count, f"{topic} has {len(messages)} of {count} messages")
        return messages

    def committed(self, group: str, topic: str) -> int:
        asker = self.consumer(group)
        offsets = asker.committed(self.partitions(topic), PATIENCE)
        asker.close()
        return sum(max(each.offset, 0) for each in offsets)

    def plugin(self, topic: str, options: dict[str, Any]) -> dict[str, Any]:
        self.partitions(topic)
        return {"name": "kafka", "brokers": self.brokers, "topics": topic, **options}


def start(_: Lab) -> Cluster:
    from confluent_kafka import Producer

    host = Producer({"test.mock.num.brokers": 3, "compression.type": "zstd", "log_level": 3})
    brokers = host.list_topics(timeout=PATIENCE).brokers.values()
    return Cluster(host, ",".join(f"{broker.host}:{broker.port}" for broker in brokers))


def written(agent: Rig) -> str:
    path = agent.folder / "out.txt"
    return path.read_text() if path.exists() else ""


def numbers(*agents: Rig) -> list[int]:
    return [int(number) for agent in agents for number in re.findall(r"seq=(\d+);", written(agent))]


def wait_for_all(count: int, *agents: Rig) -> None:
    def has_all() -> bool:
        time.sleep(0.5)
        return set(numbers(*agents)) == set(range(count))

    wait_until(has_all, "records are missing")


def member(lab: Lab, cluster: Cluster, name: str, topic: str, options: dict[str, Any] | None = None) -> Rig:
    agent = lab.agent(name)
    agent.configure([cluster.plugin(topic, {"group_id": topic, **QUICK_GROUP, **(options or {})})], [TO_FILE])
    agent.start()
    return agent


def fluentd_source(path: Path) -> str:
    return f"<source>\n@type tail\npath {path}\ntag app.web\nread_from_head true\nformat json\n</source>\n"


def fluent_bit_output(lab: Lab, cluster: Cluster) -> str:
    agent, codecs = lab.agent(), ["gzip", "snappy", "lz4", "zstd"]
    records = [{"t": "chosen", "k": "key"}, {"t": "no topic"}, {"large": "x" * 1_100_000}, {"n": 1}]
    agent.append("".join(json.dumps(record) + "\n" for record in records))
    routed = {"topic_key": "t", "dynamic_topic": "on", "message_key_field": "k", "timestamp_format": "iso8601_ns"}
    outputs = [cluster.plugin("usual", {"match": "*", **routed})]
    outputs += [
        cluster.plugin(codec, {"match": "*", "rdkafka.compression.type": codec, "rdkafka.message.max.bytes": 2_000_000})
        for codec in codecs
    ]
    agent.configure([agent.tail({"parser": "json", "exit_on_eof": "on"})], outputs, {"grace": 60})
    agent.start()
    agent.exit_status()

    [chosen], [usual] = cluster.read("chosen", 1), cluster.read("usual", 1)
    expected = rb'\{"@timestamp":"[-\d]{10}T[:\d]{8}\.\d{9}Z","t":"chosen","k":"key"\}'
    require(chosen.key() == b"key" and bool(re.fullmatch(expected, chosen.value())), f"it sent {chosen.value()}")
    require(usual.key() is None and json.loads(usual.value())["n"] == 1, f"it sent {usual.value()}")
    for codec in codecs:
        sent = [json.loads(message.value()) for message in cluster.read(codec, len(records))]
        require(all(isinstance(each.pop("@timestamp"), float) and each in records for each in sent), f"bad {codec}")
    reasons = " ".join(letter["reason"] for letter in agent.ask("dead-letters", "show"))
    require("no topic name" in reasons and "TooLarge" in reasons, f"the dead letters are {reasons}")
    return "topics, keys and four codecs; a bad topic and a large record are dead letters"


def fluent_bit_input(lab: Lab, cluster: Cluster) -> str:
    cluster.produce("plain", [b'{"a":1}', b"text"], key=b"k", partition=2)
    agent = lab.agent()
    rarely = {"format": "json", "rdkafka.auto.commit.interval.ms": 3_600_000}
    agent.configure([cluster.plugin("plain", rarely)], [{**TO_FILE, "format": "plain"}])
    agent.start()
    wait_until(lambda: written(agent).count("\n") == 2, "the messages never came")
    common = {"topic": "plain", "partition": 2, "error": None, "key": "k"}
    expected = [{**common, "offset": 0, "payload": {"a": 1}}, {**common, "offset": 1, "payload": "text"}]
    require([json.loads(line) for line in written(agent).splitlines()] == expected, f"it wrote {written(agent)}")
    require(agent.stop() == 0 and cluster.committed("fluent-bit", "plain") == 2, "the stop committed nothing")
    return "a record for each message, and a commit at the stop"


def fluentd_outputs(lab: Lab, cluster: Cluster) -> str:
    agent = lab.agent()
    record = {"time": 1709287200.25, "topic": "own", "message_key": "k", "partition": 3, "a": {"b": 1, "c": 2}}
    agent.append(json.dumps(record) + "\n")
    stores = [
        (
            "@type kafka2\nexclude_topic_key true\nexclude_partition true\nexclude_fields $.a.c\nuse_event_time true\n"
            'headers {"h":"v"}\nheaders_from_record {"b":"$.a.b"}\ncompression_codec ""\n'
            "<inject>\ntag_key tag\n</inject>\n<format>\n@type json\n</format>\n<buffer topic>\nflush_interval 0.1\n</buffer>"
        ),
        (
            '@type rdkafka2\ntopic t-${tag[1]}\nrecord_key $.a\nrdkafka_options {"acks":1}\n'
            "<buffer tag>\nflush_interval 0.1\n</buffer>"
        ),
        (
            "@type kafka_buffered\ntopic_key none\noutput_data_type attr:message_key,partition\n"
            "output_include_tag true\noutput_include_time true\nflush_interval 0.1"
        ),
    ]
    copies = "".join(f"<store>\n{store}\nbrokers {cluster.brokers}\n</store>\n" for store in stores)
    agent.write_config("fluent.conf", f"{fluentd_source(agent.log)}<match **>\n@type copy\n{copies}</match>\n")
    agent.start()

    [own], [templated], [old] = (cluster.read(topic, 1) for topic in ["own", "t-web", "app.web"])
    seen = (own.value(), own.key(), own.partition(), own.headers(), own.timestamp()[1])
    expected = (b'{"message_key":"k","a":{"b":1},"tag":"app.web"}', b"k", 3, [("h", b"v"), ("b", b"1")], 1709287200250)
    require(seen == expected, f"kafka2 sent {seen}")
    require(templated.value() == b'{"b":1,"c":2}', f"rdkafka2 sent {templated.value()}")
    require(old.value() == b"app.web\t1709287200\tk\t3", f"kafka_buffered sent {old.value()}")
    return "kafka2, rdkafka2 and kafka_buffered"


def partition_keys(lab: Lab, cluster: Cluster) -> str:
    """A text as `partition_key` must choose the partition that librdkafka chooses for it as a message's key."""
    agent, keys = lab.agent(), ["k" * length + "é" for length in range(20)]
    for field in ["partition_key", "message_key"]:
        agent.append("".join(json.dumps({field: key}) + "\n" for key in keys))
    copies = "".join(
        f"<store>\n@type kafka2\nbrokers {cluster.brokers}\ndefault_topic {name}\npartitioner_hash_function {name}\n"
        "flush_interval 0.1\n</store>\n"
        for name in ["crc32", "murmur2"]
    )
    agent.write_config("fluent.conf", f"{fluentd_source(agent.log)}<match **>\n@type copy\n{copies}</match>\n")
    agent.start()
    for name in ["crc32", "murmur2"]:
        chosen = {(*json.loads(each.value()).values(), each.partition()) for each in cluster.read(name, 2 * len(keys))}
        require(len(chosen) == len(keys), f"{name} chose {chosen}")
    return "both hashes agree with librdkafka's"


def fluentd_inputs(lab: Lab, cluster: Cluster) -> str:
    good = b'{"tag":"web","time":1709287200.25,"a":1}'
    cluster.produce("in.1", [b"{oops", b'{"tag":"web"}', good], key=b"k", headers={"h": b"v"}, partition=0)
    cluster.produce("lines", [b"one line"], timestamp=1709287201500)
    agent, properties = lab.agent(), {"bootstrap.servers": cluster.brokers, "group.id": "second"}
    agent.write_config(
        "fluent.conf",
        f"<source>\n@type kafka_group\nbrokers {cluster.brokers}\nconsumer_group first\ntopics /\\Ain\\.\\d/\n"
        "tag_source record\nadd_prefix kafka\ntime_source record\nadd_headers true\nkafka_message_key key\n</source>\n"
        f"<source>\n@type rdkafka_group\nkafka_configs {json.dumps(properties)}\ntopics lines\nformat text\n"
        "time_source kafka\n</source>\n"
        "<match **>\n@type stdout\n</match>\n",
    )
    agent.environment["TZ"] = "UTC"
    agent.start()
    agent.wait_for_message(
        '10:00:00.250000000 +0000 kafka.web: {"tag":"web","time":1709287200.25,"a":1,"key":"k","h":"v"}'
    )
    agent.wait_for_message('10:00:01.500000000 +0000 lines: {"message":"one line"}')
    wait_until(lambda: cluster.committed("first", "in.1") == 3, "the offset never passed the bad messages")
    letters = [letter["record"]["message"] for letter in agent.ask("dead-letters", "show")]
    require(letters == ["{oops", '{"tag":"web"}'], f"the dead letters are {letters}")
    return "kafka_group and rdkafka_group; bad messages are dead letters"


def example(lab: Lab, cluster: Cluster) -> str:
    agents = [lab.agent("agent"), lab.agent("consumer")]
    (agents[0].folder / "app.log").write_text((EXAMPLE / "app.log").read_text())
    cluster.partitions("logs")
    for agent in agents:
        agent.write_config("main.yaml", (EXAMPLE / f"{agent.folder.name}.yaml").read_text())
        agent.environment["KAFKA_BROKERS"] = cluster.brokers
        agent.start()
    agents[1].wait_for_message('app.checkout: [[1709287200.250000000, {}], {"level"=>"info", "order"=>1041}]')
    return "the tag, the time and the fields arrive"


def shared_topic(lab: Lab, cluster: Cluster) -> str:
    total, step = 300_000, 5000
    members = [member(lab, cluster, name, "shared", {"format": "forward"}) for name in ["first", "second", "third"]]
    for each in members:
        each.wait_for_message("is assigned")
    agent = lab.agent()
    spread = {"rdkafka.compression.type": "zstd", "rdkafka.sticky.partitioning.linger.ms": 0}
    agent.configure([agent.tail()], [cluster.plugin("shared", {"match": "*", "format": "forward", **spread})])
    agent.start()
    for first in range(0, total, step):
        agent.append(numbered(first, first + step, 10))
        time.sleep(0.1)
        if first == total // 3:
            wait_until(lambda: written(members[0]) != "", "the first consumer got nothing")
            members[0].kill()
        if first == total // 2:
            members.append(member(lab, cluster, "fourth", "shared", {"format": "forward"}))
        if first == total - 2 * step:
            members[-1].wait_for_message("is assigned")
    wait_for_all(total, *members)
    shares = [len(numbers(each)) for each in members]
    require(all(shares), f"the shares are {shares}")
    wait_until(lambda: cluster.committed("shared", "shared") >= total, "the group never committed all")
    return f"none of {total} lost, {sum(shares) - total} repeated; the shares are {shares}"


def held_back(lab: Lab, cluster: Cluster) -> str:
    """A filter that blocks on a pipe stands for outputs that are behind."""
    total, limit = 80_000, 6
    lines = numbered(0, total, 10).encode().splitlines()
    for number in range(PARTITIONS):
        cluster.produce("held", lines[number::PARTITIONS], partition=number)
    held = lab.agent("held")
    os.mkfifo(held.folder / "gate")
    code = "function f(tag, time, record) gate = gate or io.open('gate') return 0, time, record end"
    options = {"group_id": "held", "log_level": "debug", "rdkafka.max.poll.interval.ms": limit * 1000, **QUICK_GROUP}
    gate: dict[str, Any] = {"name": "lua", "match": "*", "call": "f", "code": code}
    held.configure([cluster.plugin("held", options)], [TO_FILE], filters=[gate])
    held.start()
    held.wait_for_message("paused")
    time.sleep(limit + 2)
    require(cluster.committed("held", "held") == 0, "it committed what it had not delivered")

    other = member(lab, cluster, "other", "held")
    wait_until(lambda: held.messages().count("is assigned") > 1, "it took no part in the rebalance")
    (held.folder / "gate").write_text("")
    wait_for_all(total, held, other)
    require("poll interval" not in held.messages(), "it lost its place in the group")
    return f"it stayed in the group and committed nothing; {len(numbers(held, other)) - total} of {total} repeated"


def outage(lab: Lab, cluster: Cluster) -> str:
    """The first broker never answers, and a reload then names those that do."""
    total, agent = 1000, lab.agent()
    agent.append(numbered(0, total))
    output = cluster.plugin("late", {"match": "*", "rdkafka.message.timeout.ms": 1000})
    with socket.create_server(("127.0.0.1", 0)) as silent:
        agent.configure([agent.tail()], [{**output, "brokers": f"127.0.0.1:{silent.getsockname()[1]}"}])
        agent.start()
        agent.wait_for_message("MessageTimedOut")
        require(agent.stop() == 0, "the stop failed")
        earlier = agent.messages().count("MessageTimedOut")
        agent.start()
        wait_until(lambda: agent.messages().count("MessageTimedOut") > earlier, "the second run sent nothing")
        agent.configure([agent.tail()], [cluster.plugin("late", {"match": "*"})])
        agent.process.send_signal(signal.SIGHUP)
        arrived = {json.loads(message.value())["log"] for message in cluster.read("late", total)}
    require(arrived == set(numbered(0, total).splitlines()), f"{len(arrived)} of {total} arrived")
    return f"{total} records outlast a dead broker, a restart and a reload"


def tls(lab: Lab, _: Cluster) -> str:
    """The mock cluster has no TLS, so this goes as far as the first request."""
    make = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    lab.run([*make.split(), "-keyout", "key.pem", "-out", "cert.pem"])
    certificate, key = lab.folder / "cert.pem", lab.folder / "key.pem"
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=certificate)
    context.load_cert_chain(certificate, key)
    context.verify_mode = ssl.CERT_REQUIRED

    def first_request(name: str, trust: str) -> bytes:
        with socket.create_server(("127.0.0.1", 0)) as listener:
            agent = lab.agent(name)
            agent.write_config(
                "fluent.conf",
                f"<source>\n@type kafka_group\nbrokers 127.0.0.1:{listener.getsockname()[1]}\nconsumer_group g\n"
                f"topics t\nclient_id me\n{trust}\nssl_client_cert {certificate}\nssl_client_cert_key {key}\n"
                "</source>\n",
            )
            agent.start()
            listener.settimeout(PATIENCE)
            try:
                with context.wrap_socket(listener.accept()[0], server_side=True) as connection:
                    return connection.recv(100)
            except (ssl.SSLError, ConnectionError):
                agent.wait_for_message("certificate verify failed")
                return b""

    require(b"\x00\x02me" in first_request("trusting", f"ssl_ca_cert {certificate}"), "no request came")
    require(first_request("wary", "ssl_ca_certs_from_system true") == b"", "it trusted an unknown certificate")
    return "a handshake with a client certificate; an unknown broker is refused"


STORE = Store(
    start,
    [
        fluent_bit_output,
        fluent_bit_input,
        fluentd_outputs,
        partition_keys,
        fluentd_inputs,
        example,
        shared_topic,
        held_back,
        outage,
        tls,
    ],
    debian=["openssl"],
    pypi=["confluent-kafka==2.16.2"],
)

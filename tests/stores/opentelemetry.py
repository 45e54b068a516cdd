"""OTLP. OpenTelemetry's Python SDK sends to the input, and the output sends to a server on gRPC's own library."""

import importlib
import json
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from .harness import PATIENCE, Lab, Rig, Store, accepts, free_port, numbered, require, wait_until

SERVICES = {"logs": "LogsService", "metrics": "MetricsService", "trace": "TraceService"}
Requests = dict[str, list[Any]]


def sdk(name: str) -> Any:
    return importlib.import_module(f"opentelemetry.{name}")


class Receiver:
    """Keeps each request as OpenTelemetry's generated code has decoded it."""

    def __init__(self, lab: Lab, port: int | None = None, max_size: int = 4 << 20) -> None:
        import grpc

        self.port = port or free_port()
        self.requests: Requests = {signal: [] for signal in SERVICES}
        self.judge: Callable[[Any, Any], None] = lambda _request, _context: None
        """It may end the call with a status."""
        options = [("grpc.max_receive_message_length", max_size)]
        server = grpc.server(ThreadPoolExecutor(2), [self._handler(signal) for signal in SERVICES], options=options)
        server.add_insecure_port(f"127.0.0.1:{self.port}")
        server.start()
        lab.cleanup.callback(server.stop, 0)

    def _handler(self, signal: str) -> Any:
        import grpc

        messages, service = sdk(f"proto.collector.{signal}.v1.{signal}_service_pb2"), SERVICES[signal]

        def export(request: Any, context: Any) -> bytes:
            self.judge(request, context)
            self.requests[signal].append(request)
            return b""

        method = grpc.unary_unary_rpc_method_handler(export, getattr(messages, f"Export{service}Request").FromString)
        name = f"opentelemetry.proto.collector.{signal}.v1.{service}"
        return grpc.method_handlers_generic_handler(name, {"Export": method})

    def output(self, **options: object) -> dict[str, object]:
        return grpc_output(self.port) | options

    def bodies(self) -> list[str]:
        return [body for request in self.requests["logs"] for body in bodies(request)]


def grpc_output(port: int) -> dict[str, object]:
    return {"name": "opentelemetry", "match": "*", "port": port, "grpc": "on", "net.proxy_env_ignore": "on"}


def bodies(request: Any) -> list[str]:
    scopes = (scope for resource in request.resource_logs for scope in resource.scope_logs)
    return [record.body.string_value for scope in scopes for record in scope.log_records]


class Telemetry:
    """What an instrumented program has made. It can be sent any number of times."""

    def __init__(self, _: Lab) -> None:
        resource = sdk("sdk.resources").Resource.create({"service.name": "shop"})
        spans = sdk("sdk.trace.export.in_memory_span_exporter").InMemorySpanExporter()
        tracers = sdk("sdk.trace").TracerProvider(resource=resource)
        tracers.add_span_processor(sdk("sdk.trace.export").SimpleSpanProcessor(spans))
        logs = sdk("sdk.logs.export").InMemoryLogRecordExporter()
        loggers = sdk("sdk.logs").LoggerProvider(resource=resource)
        loggers.add_log_record_processor(sdk("sdk.logs.export").SimpleLogRecordProcessor(logs))
        reader = sdk("sdk.metrics.export").InMemoryMetricReader()
        meter = sdk("sdk.metrics").MeterProvider([reader], resource).get_meter("till", "2")
        tracer, logger = tracers.get_tracer("checkout", "1.2"), loggers.get_logger("checkout", "1.2")
        with tracer.start_as_current_span("order"), tracer.start_as_current_span("pay") as span:
            span.add_event("declined", {"codes": [1, 2]})
            meter.create_counter("orders").add(3, {"land": "Ísland"})
            meter.create_histogram("wait", "s").record(0.25)
            for body in ["card déclinée", {"message": "retry", "tries": [1, 2.5, True], "raw": b"\xff"}]:
                severity = {"severity_number": sdk("_logs").SeverityNumber.WARN, "severity_text": "WARN"}
                logger.emit(
                    timestamp=1709287200250000001, body=body, attributes={"n": 2**62}, event_name="e", **severity
                )
        self.data = {"logs": logs.get_finished_logs(), "metrics": reader.get_metrics_data()}
        self.data["trace"] = spans.get_finished_spans()

    def send(self, port: int, protocol: str, compression: str = "NoCompression") -> None:
        import grpc

        for signal, module, kind, path in [
            ("logs", "log", "Log", "logs"),
            ("metrics", "metric", "Metric", "metrics"),
            ("trace", "trace", "Span", "traces"),
        ]:
            package = f"exporter.otlp.proto.{protocol}"
            exporter = getattr(sdk(f"{package}.{module}_exporter"), f"OTLP{kind}Exporter")(
                endpoint=f"http://127.0.0.1:{port}" + (f"/v1/{path}" if protocol == "http" else ""),
                compression=getattr((sdk(package) if protocol == "http" else grpc).Compression, compression),
                timeout=PATIENCE,
            )
            result = exporter.export(self.data[signal])
            exporter.shutdown()
            require(result.name == "SUCCESS", f"the export of {path} over {protocol} failed")

    def as_sent(self, lab: Lab) -> Requests:
        """What a receiver gets with nothing in between."""
        receiver = Receiver(lab)
        self.send(receiver.port, "grpc")
        return receiver.requests


def start_relay(agent: Rig, outputs: list[dict[str, object]], filters: list[dict[str, object]] | None = None) -> None:
    agent.configure([agent.http({"name": "opentelemetry"})], outputs, filters=filters or [])
    agent.start()
    wait_until(lambda: accepts(agent.port), "the agent never listened")


def require_arrival(receiver: Receiver, expected: Requests) -> None:
    wait_until(lambda: all(receiver.requests.values()), "a signal never arrived")
    for signal, requests in receiver.requests.items():
        require(requests == expected[signal], f"{signal} arrived as {requests}, and not as {expected[signal]}")
        requests.clear()


def all_signals_pass_intact(lab: Lab, telemetry: Telemetry) -> str:
    agent, receiver, expected = lab.agent(), Receiver(lab), telemetry.as_sent(lab)
    start_relay(agent, [receiver.output(compress="gzip")])
    for protocol in ["http", "grpc"]:
        for compression in ["NoCompression", "Gzip", "Deflate"]:
            telemetry.send(agent.port, protocol, compression)
            require_arrival(receiver, expected)
    return "logs, metrics and traces over HTTP and gRPC, plain and compressed"


def logs_are_filtered_and_signals_routed(lab: Lab, telemetry: Telemetry) -> str:
    agent, receiver = lab.agent(), Receiver(lab)
    to_file: dict[str, object] = {"name": "file", "match": "*", "file": "out.txt", "format": "plain"}
    start_relay(
        agent, [receiver.output(match="v1_traces"), to_file], [{"name": "grep", "match": "*", "regex": "log card"}]
    )
    telemetry.send(agent.port, "grpc")
    wait_until(lambda: bool(receiver.requests["trace"]), "no traces arrived")
    require(agent.stop() == 0, "the agent failed")
    written = [json.loads(line) for line in (agent.folder / "out.txt").read_text().splitlines()]
    require(written == [{"log": "card déclinée"}], f"the file has {written}")
    require(not receiver.requests["logs"] and not receiver.requests["metrics"], "a signal went astray")
    return "a filter sees only logs, and traces follow their tag"


def what_was_answered_outlasts_a_kill(lab: Lab, telemetry: Telemetry) -> str:
    expected = telemetry.as_sent(lab)
    for protocol in ["http", "grpc"]:
        agent, port = lab.agent(protocol), free_port()
        start_relay(agent, [grpc_output(port)])
        telemetry.send(agent.port, protocol)
        agent.kill()
        receiver = Receiver(lab, port)
        agent.start()
        require_arrival(receiver, expected)
    return "all three signals, sent while the receiver was down"


def a_receivers_statuses_are_heeded(lab: Lab, _: Telemetry) -> str:
    import grpc

    agent, receiver, was_busy = lab.agent(), Receiver(lab, max_size=20_000), threading.Event()

    def judge(request: Any, context: Any) -> None:
        if dict(context.invocation_metadata()).get("x-key") != "open":
            context.abort(grpc.StatusCode.UNAUTHENTICATED, "no key")
        if not was_busy.is_set():
            was_busy.set()
            context.abort(grpc.StatusCode.UNAVAILABLE, "busy")
        if "poison" in bodies(request):
            context.abort(grpc.StatusCode.INVALID_ARGUMENT, "not that one")

    receiver.judge = judge
    agent.append(numbered(0, 700) + "poison\n" + numbered(700, 2000))
    agent.configure([agent.tail({"exit_on_eof": "on"})], [receiver.output(header="x-key open")], {"grace": 60})
    agent.start()
    agent.exit_status()
    require(receiver.bodies() == numbered(0, 2000).splitlines(), "the logs differ")
    [letter] = agent.ask("dead-letters", "show")
    require(letter["record"] == {"log": "poison"} and "not that one" in letter["reason"], f"dead letter: {letter}")
    return "2000 logs in order past a size limit and an outage, and 1 dead letter"


STORE = Store(
    Telemetry,
    [
        all_signals_pass_intact,
        logs_are_filtered_and_signals_routed,
        what_was_answered_outlasts_a_kill,
        a_receivers_statuses_are_heeded,
    ],
    pypi=["opentelemetry-sdk==1.46.2", "opentelemetry-exporter-otlp==1.46.2", "grpcio==1.86.1"],
)

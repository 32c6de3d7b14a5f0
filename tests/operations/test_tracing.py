import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from arauto.telemetry.tracing import start_tracing
from tests.support.process import environment
from tests.support.waiting import until

TRACE, PARENT = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"


def values(attributes):
    return {each.key: getattr(each.value, each.value.WhichOneof("value")) for each in attributes}


@pytest.fixture
def spans(monkeypatch):
    """What a loopback OTLP collector has been sent, each with its resource."""
    spans = []

    class Collector(BaseHTTPRequestHandler):
        def do_POST(self):
            export = ExportTraceServiceRequest.FromString(
                self.rfile.read(int(self.headers["Content-Length"]))
            )
            for group in export.resource_spans if self.path == "/v1/traces" else ():
                resource = values(group.resource.attributes)
                spans.extend((span, resource) for scope in group.scope_spans for span in scope.spans)
            self.send_response(200)
            self.send_header("Content-Length", "0")
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Collector) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("OTEL_BSP_SCHEDULE_DELAY", "20")
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        yield spans
        server.shutdown()


async def test_a_trace_runs_from_the_caller_through_retries_on_another_node(
    spans, start_server, receiver, monkeypatch
):
    api = await start_server(role="api")
    monkeypatch.setenv("OTEL_SERVICE_NAME", "hooks-worker")
    worker = await start_server(role="worker")
    endpoint = await api.endpoint(receiver.url("/hook?token=hunter2"))
    receiver.answer(503, 200)
    id = await api.publish(traceparent=f"00-{TRACE}-{PARENT}-01")
    await worker.drain()
    await worker.advance("1m")
    await until(lambda: len(spans) == 3)
    ((publish, origin),) = [each for each in spans if each[0].name == "publish"]
    (first, sender), (second, _) = [each for each in spans if each[0].name == "attempt"]
    assert (origin["service.name"], sender["service.name"]) == ("arauto", "hooks-worker")
    assert {span.trace_id.hex() for span, _ in spans} == {TRACE}
    assert publish.parent_span_id.hex() == PARENT
    assert first.parent_span_id == second.parent_span_id == publish.span_id
    assert values(publish.attributes)["arauto.event.id"] == id
    wanted = {"arauto.event.id": id, "arauto.endpoint.id": endpoint["id"], "arauto.attempt": 1}
    assert (wanted | {"http.response.status_code": 503}).items() <= values(first.attributes).items()
    assert (first.status.code, second.status.code) == (first.status.STATUS_CODE_ERROR, 0)
    assert second.start_time_unix_nano - first.start_time_unix_nano == 60e9
    assert "hunter2" not in str(spans)
    assert not any("trace" in str(each.headers) or TRACE.encode() in each.body for each in receiver.requests)

    spans.clear()
    await api.publish(traceparent=f"00-{TRACE}-{PARENT}-00")
    await api.publish(traceparent="nonsense")
    await worker.drain()
    await api.stop()
    await worker.stop()
    assert sorted(span.name for span, _ in spans) == ["attempt", "publish"]
    (trace,) = {span.trace_id.hex() for span, _ in spans}
    assert trace != TRACE


@pytest.mark.parametrize(
    ("name", "value", "warns"),
    [
        ("SDK_DISABLED", "true", False),
        ("TRACES_EXPORTER", "none", False),
        ("EXPORTER_OTLP_PROTOCOL", "grpc", True),
    ],
)
def test_the_standard_variables_turn_tracing_off(name, value, warns, monkeypatch, caplog):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", "http://127.0.0.1:9")
    monkeypatch.setenv(f"OTEL_{name}", value)
    assert start_tracing(None) is None
    assert ("Tracing is off" in caplog.text) == warns


def test_a_missing_extra_is_installed_from_a_clone(monkeypatch, caplog):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", "http://127.0.0.1:9")
    monkeypatch.setitem(sys.modules, "arauto.telemetry.spans", None)
    assert start_tracing(None) is None
    assert 'pip install ".[otel]"' in caplog.text


def test_a_node_that_does_not_trace_loads_no_tracer(tmp_path):
    script = """
import asyncio, sys
from arauto.service.running import run_node
from arauto.settings import Settings
async def main():
    async with run_node(Settings()):
        print([name for name in sys.modules if name.startswith(("opentelemetry", "prometheus"))])
asyncio.run(main())
"""
    own = {name: value for name, value in environment().items() if not name.startswith("OTEL_")}
    assert subprocess.check_output([sys.executable, "-c", script], env=own, cwd=tmp_path) == b"[]\n"

"""A span for each publish, and under it one for each attempt.

The publish span's context is stored with the event, so an attempt finds its parent on any node, at any
later time. It is never sent to the receiver.
"""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import urlsplit

from msgspec.structs import replace
from opentelemetry.context import Context
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import OTELResourceDetector, Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.trace import Span, SpanKind, StatusCode, set_span_in_context
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from arauto.ledger.admission import Admitted, Publication
from arauto.ledger.batch import Batch, Result
from arauto.ledger.writer import Writer
from arauto.store.events import Extra
from arauto.store.queue import Attempt
from arauto.store.records import Tenant
from arauto.version import VERSION

_NANOSECONDS = 1_000_000
_w3c = TraceContextTextMapPropagator()


class Spans:
    def __init__(self, writer: Writer) -> None:
        ours = Resource.create({"service.name": "arauto", "service.version": VERSION})
        self._provider = TracerProvider(
            resource=ours.merge(OTELResourceDetector().detect()), shutdown_on_exit=False
        )
        self._provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
        self._tracer = self._provider.get_tracer("arauto", VERSION)
        writer.on_commit.append(self._committed)

    async def close(self) -> None:
        await asyncio.to_thread(self._provider.shutdown)

    @contextmanager
    def publishing(self, admitted: list[Admitted]) -> Iterator[None]:
        """Goes around the commit of these events."""
        spans = [(event, self._start(event, tenant)) for event, tenant, _, _ in admitted]
        failure = None
        try:
            yield
        except BaseException as error:
            failure = error
            raise
        finally:
            for event, span in spans:
                if refusal := failure or event.refusal:
                    _fail(span, getattr(refusal, "code", type(refusal).__name__))
                else:
                    span.set_attributes({"arauto.event.id": event.id, "arauto.duplicate": event.duplicate})
                span.end()

    def _start(self, event: Publication, tenant: Tenant) -> Span:
        extra = event.extra or Extra()
        span = self._tracer.start_span(
            "publish",
            _context_of(extra.traceparent),
            SpanKind.PRODUCER,
            _attributes(tenant, event.type),
            start_time=event.accepted_at * _NANOSECONDS,
        )
        # Stored even when it is not sampled, so that the attempts follow that decision.
        carrier: dict[str, str] = {}
        _w3c.inject(carrier, set_span_in_context(span))
        event.extra = replace(extra, traceparent=carrier.get("traceparent"))
        return span

    def _committed(self, batch: Batch) -> None:
        for result in batch.results:
            self._record(result, Attempt(*result.attempt))

    def _record(self, result: Result, attempt: Attempt) -> None:
        message = result.job.message
        span = self._tracer.start_span(
            "attempt",
            _context_of(result.job.traceparent),
            SpanKind.CLIENT,
            _attributes(result.tenant, message.type),
            start_time=attempt.at * _NANOSECONDS,
        )
        if not span.is_recording():
            return
        span.set_attributes(
            {
                "arauto.event.id": message.id,
                "arauto.endpoint.id": result.endpoint.id,
                "arauto.attempt": result.job.failures + 1,
                "http.request.method": "POST",
                # The rest of a URL often is its secret.
                "server.address": urlsplit(attempt.url).hostname or "",
            }
        )
        if attempt.status_code:
            span.set_attribute("http.response.status_code", attempt.status_code)
        if attempt.error_code:
            _fail(span, attempt.error_code)
        span.end((attempt.at + attempt.duration_ms) * _NANOSECONDS)


def _context_of(traceparent: str | None) -> Context:
    return _w3c.extract({"traceparent": traceparent}) if traceparent else Context()


def _attributes(tenant: Tenant, type: str) -> dict[str, str]:
    return {
        "arauto.environment": tenant.environment,
        "arauto.tenant.id": tenant.id,
        "arauto.event.type": type,
    }


def _fail(span: Span, code: str) -> None:
    span.set_attribute("error.type", code)
    span.set_status(StatusCode.ERROR)

"""Starts tracing if the standard OTEL_* variables ask for it. Until then no OpenTelemetry code is loaded."""

import logging
import os
from typing import TYPE_CHECKING

from arauto.ledger.writer import Writer

if TYPE_CHECKING:
    from arauto.telemetry.spans import Spans

log = logging.getLogger("arauto")


def start_tracing(writer: Writer) -> Spans | None:
    """These variables are often set for a whole fleet, so those that cannot be obeyed do not stop a start."""
    exporters = _variable("TRACES_EXPORTER").replace(",", " ").split()
    endpoint = _variable("EXPORTER_OTLP_TRACES_ENDPOINT", "EXPORTER_OTLP_ENDPOINT")
    if _variable("SDK_DISABLED") == "true" or "none" in exporters or not (exporters or endpoint):
        return None
    protocol = _variable("EXPORTER_OTLP_TRACES_PROTOCOL", "EXPORTER_OTLP_PROTOCOL")
    if (exporters and "otlp" not in exporters) or protocol not in ("", "http/protobuf"):
        log.warning("Tracing is off: Arauto has only the exporter otlp, with the protocol http/protobuf.")
        return None
    try:
        from arauto.telemetry.spans import Spans
    except ModuleNotFoundError:
        log.warning('Tracing is off: it needs the extra otel. In a clone, run `pip install ".[otel]"`.')
        return None
    return Spans(writer)


def _variable(*names: str) -> str:
    """The first of these that is set."""
    return next(filter(None, (os.environ.get(f"OTEL_{name}", "").strip().lower() for name in names)), "")

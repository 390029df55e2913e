"""OpenTelemetry traces, which the standard variables turn on. Until then nothing more is loaded or run."""

import os
from typing import TYPE_CHECKING

from foldline.core.logs import log

if TYPE_CHECKING:
    from foldline.server.tracing.tracer import Tracing

PROTOCOL = "http/protobuf"


def from_environment() -> "Tracing | None":
    """The variables may be meant for another program, so what cannot be used is a warning and no error."""
    disabled = os.getenv("OTEL_SDK_DISABLED", "").lower() == "true" or os.getenv("OTEL_TRACES_EXPORTER") == "none"
    if disabled or not _exporter_setting("ENDPOINT"):
        return None
    if _exporter_setting("PROTOCOL") not in ("", PROTOCOL):
        log.warning("no traces are sent: set OTEL_EXPORTER_OTLP_PROTOCOL to %s, and use that port", PROTOCOL)
        return None
    try:
        from foldline.server.tracing.tracer import Tracing

        return Tracing()
    except ImportError:
        log.warning("no traces are sent: install Foldline with its `otel` extra")
    except ValueError as error:
        log.warning("no traces are sent: an OTEL_ variable is wrong: %s", error)
    return None


def _exporter_setting(name: str) -> str:
    return os.getenv(f"OTEL_EXPORTER_OTLP_TRACES_{name}") or os.getenv(f"OTEL_EXPORTER_OTLP_{name}", "")

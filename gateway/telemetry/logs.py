"""Logs: JSON lines on standard error, or plain ones on a terminal."""

import logging
import sys
from datetime import UTC, datetime
from typing import Any

import msgspec
import structlog
from structlog.processors import TimeStamper, add_log_level, format_exc_info

_encode = msgspec.json.Encoder(enc_hook=repr).encode


def configure_logs(level: str) -> None:
    processors: list[Any] = [_as_json]
    if sys.stderr.isatty():
        # Plain tracebacks, since rich ones print local variables, and those hold secrets.
        console = structlog.dev.ConsoleRenderer(exception_formatter=structlog.dev.plain_traceback)
        processors = [add_log_level, TimeStamper("iso"), console]
    structlog.configure(
        processors=processors,
        wrapper_class=structlog.make_filtering_bound_logger(getattr(logging, level.upper())),
        logger_factory=structlog.WriteLoggerFactory(sys.stderr),
        cache_logger_on_first_use=True,
    )
    # Libraries get the same format, and only their warnings: below that, some quote requests.
    formatter = structlog.stdlib.ProcessorFormatter
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(formatter(processors=[formatter.remove_processors_meta, *processors]))
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)


def _as_json(logger: object, level: str, event: Any) -> str:
    """All in one step, since every call logs a line."""
    add_log_level(logger, level, event)["timestamp"] = datetime.now(UTC)
    if "exc_info" in event:
        event = format_exc_info(logger, level, event)
    return _encode(event).decode()

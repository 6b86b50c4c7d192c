"""Logs: JSON lines on standard error, or plain ones on a terminal."""

import logging
import sys
from typing import Any

import msgspec
import structlog


def configure_logs(level: str) -> None:
    stamps: list[Any] = [
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper("iso"),
    ]
    render: list[Any] = [structlog.processors.format_exc_info, _as_json]
    if sys.stderr.isatty():
        # Plain tracebacks, since rich ones print local variables, and those hold secrets.
        render = [structlog.dev.ConsoleRenderer(exception_formatter=structlog.dev.plain_traceback)]
    structlog.configure(
        processors=[*stamps, *render],
        wrapper_class=structlog.make_filtering_bound_logger(getattr(logging, level.upper())),
        logger_factory=structlog.WriteLoggerFactory(sys.stderr),
        cache_logger_on_first_use=True,
    )
    # Libraries get the same format, and only their warnings: below that, some quote requests.
    formatter = structlog.stdlib.ProcessorFormatter
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(
        formatter(foreign_pre_chain=stamps, processors=[formatter.remove_processors_meta, *render])
    )
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)


def _as_json(_logger: object, _level: str, event: Any) -> str:
    return msgspec.json.encode(event, enc_hook=repr).decode()

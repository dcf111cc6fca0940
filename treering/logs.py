"""Logs go to standard error: readable on a terminal, otherwise one JSON object a line."""

import logging
import sys
import threading
from contextlib import suppress
from typing import Any, TextIO, cast

import structlog
from structlog.typing import EventDict, Processor

from treering._wire.secrecy import masked

__all__ = ["configure_logging"]


class _StandardError:
    """A log that nobody reads any more must not end the thread that writes to it."""

    def write(self, text: str) -> None:
        with suppress(OSError):
            sys.stderr.write(text)

    def flush(self) -> None:
        with suppress(OSError):
            sys.stderr.flush()


def _mask_secrets(logger: object, method: str, entry: EventDict) -> EventDict:
    return {key: _masked_value(value) for key, value in entry.items()}


def _masked_value(value: Any) -> Any:
    if isinstance(value, str):
        return masked(value)
    # Anything else keeps its form, unless it holds a secret.
    text = repr(value)
    return value if masked(text) == text else masked(text)


# A traceback becomes plain text first: a renderer would add the local variables.
_SAFE: list[Processor] = [structlog.processors.format_exc_info, _mask_secrets]


def ensure_safe_logging() -> None:
    """For a program that has not set up structlog, such as a test, and would get its defaults."""
    if not structlog.is_configured():
        renderer = structlog.dev.ConsoleRenderer(
            colors=False, exception_formatter=structlog.dev.plain_traceback
        )
        structlog.configure(processors=[structlog.processors.add_log_level, *_SAFE, renderer])


def configure_logging(level: str = "info") -> None:
    common: list[Processor] = [
        structlog.contextvars.merge_contextvars,
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper(fmt="iso"),
    ]
    rendering = list(_SAFE)
    if sys.stderr.isatty():
        # Values are shown by repr, so that users' text cannot steer the terminal.
        plain = structlog.dev.plain_traceback
        rendering += [
            structlog.dev.ConsoleRenderer(repr_native_str=True, exception_formatter=plain)
        ]
    else:
        rendering += [structlog.processors.JSONRenderer()]
    structlog.configure(
        processors=[*common, *rendering],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=structlog.WriteLoggerFactory(cast(TextIO, _StandardError())),
    )
    # Libraries log through the standard module.
    handler = logging.StreamHandler()
    handler.setFormatter(
        structlog.stdlib.ProcessorFormatter(
            foreign_pre_chain=common,
            processors=[structlog.stdlib.ProcessorFormatter.remove_processors_meta, *rendering],
        )
    )
    handler.addFilter(_is_news)
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    # Python itself would print these as they are.
    logging.captureWarnings(True)
    sys.excepthook = _log_uncaught
    threading.excepthook = lambda x: _log_uncaught(x.exc_type, x.exc_value, x.exc_traceback)


def _is_news(record: logging.LogRecord) -> bool:
    """gRPC reports it as an error when a caller leaves while a message is on its way."""
    return not str(record.msg).startswith("ExecuteBatchError raised in core")


def _log_uncaught(*exc_info: Any) -> None:
    if not issubclass(exc_info[0], SystemExit):
        structlog.get_logger().error("uncaught error", exc_info=exc_info)

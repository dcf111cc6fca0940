"""Logs go to standard error: readable on a terminal, otherwise one JSON object a line."""

import logging
import sys
from contextlib import suppress
from typing import Any, TextIO, cast

import structlog
from structlog.typing import EventDict, Processor

from treering.secrecy import masked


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


def configure_logging(level: str = "info") -> None:
    common: list[Processor] = [
        structlog.contextvars.merge_contextvars,
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper(fmt="iso"),
    ]
    rendering: list[Processor] = [structlog.processors.format_exc_info, _mask_secrets]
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
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)

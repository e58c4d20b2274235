"""Logging as JSON or text. Each line is tagged with the cluster and release that it is about."""

import contextlib
import json
import logging
from collections.abc import Callable, Iterator, Mapping
from contextvars import ContextVar
from datetime import UTC, datetime
from types import MappingProxyType

_tags: ContextVar[Mapping[str, str]] = ContextVar("tags", default=MappingProxyType({}))
_redact: ContextVar[Callable[[str], str]] = ContextVar("redact", default=str)


@contextlib.contextmanager
def tagged(**tags: object) -> Iterator[None]:
    """Add fields to what this task, and the tasks that it starts, log."""
    token = _tags.set({**_tags.get(), **{name: str(value) for name, value in tags.items()}})
    try:
        yield
    finally:
        _tags.reset(token)


@contextlib.contextmanager
def redacted(redact: Callable[[str], str]) -> Iterator[None]:
    """Apply `redact` to each line that this task, and the tasks that it starts, log."""
    token = _redact.set(redact)
    try:
        yield
    finally:
        _redact.reset(token)


class _Formatter(logging.Formatter):
    def __init__(self, as_json: bool) -> None:
        super().__init__()
        self._as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        level, message = record.levelname.lower(), _redact.get()(super().format(record))
        if self._as_json:
            line = {"time": time, "level": level, "logger": record.name, "message": message}
            return json.dumps({**line, **_tags.get()})
        tags = "".join(f"{name}={value} " for name, value in _tags.get().items())
        text = "".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in message)
        return f"{time} {level:7} {tags}" + text.replace("\n", "\n    ")


def configure(level: str, log_format: str) -> None:
    """Set up logging. `level` applies only to Helmspoke's own loggers.

    Libraries stay at `warning`, because their debug lines contain requests with credentials.
    """
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter(log_format == "json"))
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.captureWarnings(True)
    for package in ("core", "hub", "agent", "cli"):
        logging.getLogger(f"helmspoke_{package}").setLevel(level.upper())

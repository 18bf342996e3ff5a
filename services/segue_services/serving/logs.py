"""Log lines with the run's id. They hold no exception's text, which can quote a prompt or a key."""

import logging
import sys
import traceback
from contextlib import suppress
from datetime import UTC, datetime

import orjson

from segue_services.config.serving import ServerConfig
from segue_services.core.caller import current_caller
from segue_services.core.tracing import traceparent


def configure_logs(config: ServerConfig) -> None:
    """Libraries log only their warnings: at lower levels they show URLs, headers and SQL parameters."""
    as_json = config.log_format == "json" or (config.log_format == "auto" and not sys.stderr.isatty())
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter(as_json, quote_exceptions=config.log_level == "debug"))
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger("segue_services").setLevel(config.log_level.upper())
    logging.getLogger("docket").setLevel(logging.CRITICAL)  # it logs stacks all through a Redis outage
    logging.captureWarnings(True)


class _Formatter(logging.Formatter):
    def __init__(self, as_json: bool, quote_exceptions: bool) -> None:
        super().__init__()
        self._as_json = as_json
        self._quote_exceptions = quote_exceptions

    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        message, context, stack = record.getMessage(), _context(), ""
        if record.exc_info and (error := record.exc_info[1]):
            stack = "".join(traceback.format_exception(error)) if self._quote_exceptions else _frames(error)
        if self._as_json:
            line = {
                "time": time,
                "level": record.levelname.lower(),
                "logger": record.name,
                "message": message,
            }
            line |= context | ({"exception": stack} if stack else {})
            return orjson.dumps({k: v.encode(errors="replace").decode() for k, v in line.items()}).decode()
        words = " ".join([time, record.levelname, message, *(f"{k}={v}" for k, v in context.items())])
        return "\n".join(map(_inert, [words, *stack.splitlines()]))


def _context() -> dict[str, str]:
    context = {}
    with suppress(LookupError):  # outside any call
        caller = current_caller()
        context = {"tenant": caller.tenant, "run_id": caller.run_id}
    if parent := traceparent():
        context["trace_id"] = parent.split("-")[1]
    return {name: value for name, value in context.items() if value}


def _frames(error: BaseException, depth: int = 5) -> str:
    """The stacks and classes of `error` and of what caused it."""
    cause = error.exceptions[0] if isinstance(error, BaseExceptionGroup) else error.__cause__
    before = _frames(cause, depth - 1) if cause and depth else ""
    return f"{before}{''.join(traceback.format_tb(error.__traceback__))}{type(error).__qualname__}\n"


def _inert(line: str) -> str:
    """Control characters could forge a line, or steer the terminal."""
    return line if line.isprintable() else repr(line)[1:-1]

"""Logs as JSON lines on standard error, each with the id of the request that caused it."""

import logging
from contextvars import ContextVar
from typing import Any

request_id: ContextVar[str | None] = ContextVar("request_id", default=None)


class RequestIdFilter(logging.Filter):
    """Adds the current `request_id` to each record."""

    def filter(self, record: logging.LogRecord) -> bool:
        """Annotate `record`.

        Returns:
            True: no record is dropped.
        """
        record.request_id = request_id.get()
        vars(record).pop("color_message", None)  # uvicorn's copy of the message, for terminals
        return True


def build_log_config(level: str) -> dict[str, Any]:
    """Build the logging configuration of the service.

    Args:
        level: The level of the `roomprint` and `uvicorn.error` loggers. All others log warnings.

    Returns:
        The argument of `logging.config.dictConfig`.
    """
    formatter = {
        "class": "pythonjsonlogger.json.JsonFormatter",
        "format": "%(asctime)s %(levelname)s %(name)s %(message)s",
        "datefmt": "%Y-%m-%dT%H:%M:%S%z",
    }
    return {
        "version": 1,
        "disable_existing_loggers": False,
        "formatters": {"json": formatter},
        "filters": {"request_id": {"()": f"{__name__}.RequestIdFilter"}},
        "handlers": {
            "json": {"class": "logging.StreamHandler", "formatter": "json", "filters": ["request_id"]}
        },
        "loggers": {name: {"level": level.upper()} for name in ("roomprint", "uvicorn.error")},
        "root": {"handlers": ["json"], "level": "WARNING"},
    }

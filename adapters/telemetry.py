"""Structured logs, through the standard `logging` tree. They hold ids, never text or tokens."""

import logging
import sys
from functools import cache
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from structlog.stdlib import BoundLogger


@cache
def logger() -> "BoundLogger":
    # Imported late: most commands log nothing, and structlog is slow to load.
    import structlog

    return structlog.wrap_logger(
        logging.getLogger("tutorlog"),
        processors=[
            structlog.stdlib.filter_by_level,
            structlog.contextvars.merge_contextvars,
            structlog.stdlib.render_to_log_kwargs,
        ],
        wrapper_class=structlog.stdlib.BoundLogger,
    )


def configure_logs(*, verbose: bool = False) -> None:
    """For tutorlog's own programs: readable on a terminal, JSON anywhere else."""
    import structlog

    # Plain tracebacks, because the richer ones print local variables, and so learners' text.
    renderers: list[Any] = (
        [
            structlog.dev.ConsoleRenderer(
                exception_formatter=structlog.dev.plain_traceback, repr_native_str=True
            )
        ]
        if sys.stderr.isatty()
        else [structlog.processors.format_exc_info, structlog.processors.JSONRenderer()]
    )
    handler = logging.StreamHandler()
    handler.setFormatter(
        structlog.stdlib.ProcessorFormatter(
            foreign_pre_chain=[
                structlog.stdlib.add_log_level,
                structlog.stdlib.ExtraAdder(),
                structlog.processors.TimeStamper(fmt="iso"),
            ],
            processors=[structlog.stdlib.ProcessorFormatter.remove_processors_meta, *renderers],
        )
    )
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.captureWarnings(capture=True)
    logging.getLogger("tutorlog").setLevel(logging.DEBUG if verbose else logging.INFO)

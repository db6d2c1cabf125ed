"""Each framework is an extra."""

from collections.abc import Generator
from contextlib import contextmanager


@contextmanager
def needs_extra(extra: str) -> Generator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        advice = f"this needs the extra tutorlog[{extra}]: pip install '.[{extra}]'"
        raise ModuleNotFoundError(advice, name=error.name) from None

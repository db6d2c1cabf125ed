"""The path that the server lies under: that of its mount in a host's app, or of a proxy."""

from contextvars import ContextVar
from urllib.parse import quote

# The request's ASGI `root_path`.
ROOT_PATH: ContextVar[str] = ContextVar("root_path", default="")


def url(path: str) -> str:
    """Where a browser finds one of our paths."""
    return quote(ROOT_PATH.get().rstrip("/")) + path

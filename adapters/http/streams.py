"""Server-sent events. FastAPI frames them and keeps a silent stream alive.

It sends the status before the route's body runs, so whatever can refuse goes in a dependency.
"""

from typing import Any

from fastapi import Depends, Response
from fastapi.sse import EventSourceResponse

MEDIA_TYPE = "text/event-stream"


async def _never_stored(response: Response) -> None:
    response.headers["Cache-Control"] = "no-store"


# The options of a route that yields `ServerSentEvent`s.
STREAM: dict[str, Any] = {
    "response_class": EventSourceResponse,
    "dependencies": [Depends(_never_stored)],
}

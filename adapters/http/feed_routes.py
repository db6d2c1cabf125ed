"""The feed, by polling and as server-sent events."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from functools import partial
from typing import Annotated

from fastapi import APIRouter, Header, Query, Request, Response
from fastapi.sse import KEEPALIVE_COMMENT, EventSourceResponse, format_sse_event

from ...domain.errors import TutorLogError, Unavailable
from ...projections.log_entries import FeedPage
from ..store.paging import MAX_POSITION
from ..telemetry import logger
from .access import ServiceRoute
from .context import Services, services_of
from .learner_routes import Limit
from .streams import MEDIA_TYPE

router = APIRouter(prefix="/v1", route_class=ServiceRoute, tags=["Feed: service token"])

_POLL_SECONDS = 0.1
# Proxies drop a connection that stays silent, commonly after a minute.
_KEEPALIVE_SECONDS = 15


@router.get("/feed", response_model=FeedPage, responses={200: {"content": {MEDIA_TYPE: {}}}})
async def feed(
    request: Request,
    after: Annotated[int, Query(ge=0, le=MAX_POSITION)] = 0,
    limit: Limit = 100,
    tenant: str | None = None,
    last_event_id: Annotated[int | None, Header(ge=0, le=MAX_POSITION)] = None,
) -> FeedPage | Response:
    """Every event past a position, once. Pass `next` as `after` to read on.

    With `Accept: text/event-stream` the answer is an endless stream of the same items. Each
    event's id is its position, and `Last-Event-ID` resumes from there.
    """
    services = services_of(request)
    read = partial(services.log.feed, limit=limit, tenant=tenant)
    page = await read(after if last_event_id is None else last_event_id)
    if MEDIA_TYPE in request.headers.get("accept", ""):
        headers = {"Cache-Control": "no-store", "X-Accel-Buffering": "no"}
        return EventSourceResponse(_follow(services, page, read), headers=headers)
    return page


async def _follow(
    services: Services, page: FeedPage, read: Callable[[int], Awaitable[FeedPage]]
) -> AsyncIterator[bytes]:
    """A page a write: a route that yields its events one by one is several times slower."""
    # Also sends the headers on their way when there is no event yet.
    yield format_sse_event(retry=1000)
    pinged_at = time.monotonic()
    while not services.stopping.is_set():
        if page.items:
            yield b"".join(
                format_sse_event(data_str=entry.model_dump_json(), id=str(entry.position))
                for entry in page.items
            )
        elif time.monotonic() - pinged_at > _KEEPALIVE_SECONDS:
            pinged_at = time.monotonic()
            yield KEEPALIVE_COMMENT
        else:
            await asyncio.sleep(_POLL_SECONDS)
        try:
            page = await read(page.next)
        except Unavailable as error:
            # Waiting here, because an EventSource that is answered 503 never reconnects.
            logger().warning("feed_unavailable", cause=str(error))
            page = FeedPage(items=[], next=page.next)
            await asyncio.sleep(1)
        except TutorLogError as error:
            # The client reconnects, and is then told why.
            logger().error("feed_stopped", after=page.next, cause=str(error))
            return

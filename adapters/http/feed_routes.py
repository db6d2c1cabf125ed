"""The feed, by polling and as server-sent events."""

import asyncio
from collections.abc import AsyncIterator
from typing import Annotated

from fastapi import APIRouter, Depends, Header, Query, Request
from fastapi.sse import ServerSentEvent
from starlette.datastructures import Headers
from starlette.routing import Match
from starlette.types import Scope

from ...domain.errors import TutorLogError, Unavailable
from ...projections.log_entries import FeedPage
from ..store.paging import MAX_POSITION
from ..telemetry import logger
from .access import ServiceRoute
from .context import services_of
from .learner_routes import Limit
from .streams import MEDIA_TYPE, STREAM

router = APIRouter(prefix="/v1", route_class=ServiceRoute, tags=["Feed: service token"])

_POLL_SECONDS = 0.1


class _StreamRoute(ServiceRoute):
    """Shares its path with a route for JSON."""

    def matches(self, scope: Scope) -> tuple[Match, Scope]:
        if scope["type"] == "http" and MEDIA_TYPE in Headers(scope=scope).get("accept", ""):
            return super().matches(scope)
        return Match.NONE, {}


stream_router = APIRouter(prefix="/v1", route_class=_StreamRoute, include_in_schema=False)


async def _first_page(
    request: Request,
    after: Annotated[int, Query(ge=0, le=MAX_POSITION)] = 0,
    limit: Limit = 100,
    last_event_id: Annotated[int | None, Header(ge=0, le=MAX_POSITION)] = None,
) -> tuple[FeedPage, int]:
    start = after if last_event_id is None else last_event_id
    return await services_of(request).log.feed(start, limit=limit), limit


PageAndLimit = Annotated[tuple[FeedPage, int], Depends(_first_page)]


@router.get("/feed", responses={200: {"content": {MEDIA_TYPE: {}}}})
async def feed(first: PageAndLimit) -> FeedPage:
    """Every event past a position, once. Pass `next` as `after` to read on.

    With `Accept: text/event-stream` the answer is an endless stream of the same items. Each
    event's id is its position, and `Last-Event-ID` resumes from there.
    """
    return first[0]


@stream_router.get("/feed", **STREAM)
async def follow_feed(request: Request, first: PageAndLimit) -> AsyncIterator[ServerSentEvent]:
    services, (page, limit) = services_of(request), first
    # Also sends the headers on their way when there is no event yet.
    yield ServerSentEvent(retry=1000)
    while not services.stopping.is_set():
        for entry in page.items:
            yield ServerSentEvent(data=entry, id=str(entry.position))
        if not page.items:
            await asyncio.sleep(_POLL_SECONDS)
        try:
            page = await services.log.feed(page.next, limit=limit)
        except Unavailable as error:
            # Waiting here, because an EventSource that is answered 503 never reconnects.
            logger().warning("feed_unavailable", cause=str(error))
            page = FeedPage(items=[], next=page.next)
            await asyncio.sleep(1)
        except TutorLogError as error:
            # The client reconnects, and is then told why.
            logger().error("feed_stopped", after=page.next, cause=str(error))
            return

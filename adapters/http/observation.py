"""A log line and metrics for each request, and the routes that operators watch."""

import asyncio
import logging
import random
import time
from functools import cache

from fastapi import APIRouter, HTTPException, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST, Counter, Gauge, Histogram, generate_latest
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from structlog.contextvars import bind_contextvars, clear_contextvars

from ..telemetry import logger
from .access import ServiceRoute
from .context import holder_of, server_of

open_router = APIRouter(tags=["Operation"])
router = APIRouter(route_class=ServiceRoute, tags=["Operation"])

_REQUESTS = Counter("tutorlog_requests", "Requests answered.", ["method", "route", "status"])
_SECONDS = Histogram(
    "tutorlog_request_seconds",
    "Time until the answer began.",
    ["method", "route"],
    buckets=(0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.25, 1, 5),
)
_OPEN = Gauge("tutorlog_requests_open", "Requests under way, streams included.")
_LOGGER = logging.getLogger("tutorlog")
_SECONDS_FOR_A_PING = 4
_METHODS = frozenset({"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"})
_HEADERS = [(b"x-content-type-options", b"nosniff")]


@open_router.get("/healthz")
async def health(request: Request) -> dict[str, str]:
    """200 if the database answers, else 503. It needs no token."""
    await asyncio.wait_for(server_of(request).log.ping(), _SECONDS_FOR_A_PING)
    return {"status": "ok"}


@router.get("/metrics", response_class=Response)
async def metrics(request: Request) -> Response:
    """This process's metrics, in Prometheus's text format."""
    if holder_of(request).is_confined:
        raise HTTPException(403, "the metrics count every tenant's requests")
    return Response(generate_latest(), media_type=CONTENT_TYPE_LATEST)


class Observed:
    """Records the route's pattern, never its query, which can hold a token."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        started = time.perf_counter()
        request_id = f"{random.getrandbits(64):016x}"
        clear_contextvars()
        bind_contextvars(request_id=request_id)

        async def observing(message: Message) -> None:
            if message["type"] == "http.response.start":
                added = [(b"x-request-id", request_id.encode()), *_HEADERS]
                message["headers"] = [*message.get("headers", ()), *added]
                _record(scope, message["status"], time.perf_counter() - started)
            await send(message)

        with _OPEN.track_inprogress():
            await self._app(scope, receive, observing)


def _record(scope: Scope, status: int, seconds: float) -> None:
    # Labels come from fixed sets, so that a client cannot make the metrics grow.
    method = scope["method"] if scope["method"] in _METHODS else "other"
    route = getattr(scope.get("route"), "path", "unmatched")
    requests, times = _series(method, route, status)
    requests.inc()
    times.observe(seconds)
    # Reads that succeed are most of the traffic and tell little that the metrics do not.
    level = logging.DEBUG if method == "GET" and status < 400 else logging.INFO
    # structlog would build the whole line before it looked at the level.
    if _LOGGER.isEnabledFor(level):
        ms = round(seconds * 1000, 1)
        logger().log(level, "request", method=method, route=route, status=status, ms=ms)


@cache
def _series(method: str, route: str, status: int) -> tuple[Counter, Histogram]:
    return _REQUESTS.labels(method, route, status), _SECONDS.labels(method, route)

"""The one place that puts the server together."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import asynccontextmanager
from importlib.metadata import version
from urllib.parse import unquote

from fastapi import FastAPI
from fastapi_offline import FastAPIOffline
from starlette.types import ASGIApp, Receive, Scope, Send

from ...domain.errors import StoreError
from ..api.async_log import AsyncTutorLog
from ..api.log import TutorLog
from ..telemetry import logger
from ..tutor.hub import TurnHub
from ..tutor.settings import tutor_from_settings
from ..tutor.tutor import Tutor
from ..web import routes as page
from . import (
    feed_routes,
    input_routes,
    learner_routes,
    loop_routes,
    observation,
    service_routes,
    token_routes,
    totals_routes,
    turns,
)
from .context import Server
from .errors import answer_errors_with_problems
from .front_ends import ag_ui, vercel
from .openapi import document_tokens_and_problems
from .origins import allow_origins
from .rates import Rates
from .revoked import Revoked
from .states import StateReader
from .tokens import Tokens

_MAINTENANCE_SECONDS = 600


def create_app(log: TutorLog, service_token: str, tutor: Tutor | None = None) -> FastAPI:
    """The API and the page, on a log that the caller opens and closes."""
    async_log = AsyncTutorLog(log)
    hub = TurnHub(async_log, tutor or tutor_from_settings())
    tokens, revoked = Tokens(service_token), Revoked(log.revocations)
    server = Server(async_log, tokens, revoked, Rates(), hub, StateReader(async_log))

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncGenerator[None]:
        maintenance = asyncio.create_task(_maintain(async_log))
        try:
            yield
        finally:
            maintenance.cancel()
            await hub.close()

    # Its docs page loads no script from another site, where it could use the session cookie.
    app = FastAPIOffline(
        title="tutorlog",
        version=version("tutorlog"),
        summary="Tutoring chats on an append-only log. A call counts only through its clean ack.",
        lifespan=lifespan,
        redoc_url=None,
        # Its traces can hold request bodies.
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    app.state.server = server
    # Not `include_router`, which adds a layer of matching to every request.
    app.router.routes += [*learner_routes.router.routes, *input_routes.router.routes]
    app.include_router(input_routes.stops)
    for module in (turns, loop_routes, service_routes, token_routes, feed_routes, observation):
        app.include_router(module.router)
    app.include_router(totals_routes.learner_router)
    app.include_router(totals_routes.router)
    app.include_router(service_routes.reads)
    app.include_router(vercel.router)
    app.include_router(ag_ui.router)
    app.include_router(observation.open_router)
    page.add_to(app)
    app.add_middleware(_SlashesInIds)
    allow_origins(app)
    app.add_middleware(observation.Observed)
    answer_errors_with_problems(app)
    document_tokens_and_problems(app)
    return app


class _SlashesInIds:
    """An imported id can hold a slash. It stays encoded for the router; the guard decodes it."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if b"%" in scope.get("raw_path", b""):
            segments = map(unquote, scope["raw_path"].split(b"/"))
            scope["path"] = "/".join(s.replace("%", "%25").replace("/", "%2F") for s in segments)
        await self._app(scope, receive, send)


async def _maintain(log: AsyncTutorLog) -> None:
    while True:
        try:
            await log.maintain()
        except StoreError as error:
            logger().warning("maintenance_failed", cause=str(error))
        await asyncio.sleep(_MAINTENANCE_SECONDS)

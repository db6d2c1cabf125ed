"""The guard in front of every route that touches chats.

A router takes `ServiceRoute` or `LearnerRoute` as its `route_class`. The token is checked before
any of the body is read. With `{chat_id}` in the path, a learner reaches only their own chats.
"""

import asyncio
import time
from collections.abc import Callable, Coroutine
from typing import Any, ClassVar
from urllib.parse import unquote

from fastapi import HTTPException, Request, Response
from fastapi.routing import APIRoute
from structlog.contextvars import bind_contextvars

from ...domain.errors import UnknownChat
from ...domain.limits import MIB
from .bodies import LimitedRequest
from .context import USER, services_of
from .tokens import Holder

COOKIE = "tutorlog_session"
MAX_SERVICE_BODY_BYTES = 64 * MIB
MAX_LEARNER_BODY_BYTES = 1 * MIB
_SECONDS_TO_ANSWER = 60
# At once. More wait, so that one learner cannot take every thread and connection.
_READS_A_LEARNER = 2


class ServiceRoute(APIRoute):
    admits_learners: ClassVar[bool] = False

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        # Generated clients name their methods after it.
        self.operation_id = self.name

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()
        takes_json = self.body_field is not None

        async def guarded(request: Request) -> Response:
            holder = request.scope["tutorlog.holder"] = authenticate(request)
            if not holder.is_service and not self.admits_learners:
                raise HTTPException(403, "this route needs the service token")
            if request.method != "GET":
                limit = MAX_SERVICE_BODY_BYTES if holder.is_service else MAX_LEARNER_BODY_BYTES
                request = await LimitedRequest.read(request, limit, as_json=takes_json)
                # A client can take as long over its body as it likes, and outlast its token.
                authenticate(request)
            parameters = request.path_params
            for name, value in parameters.items():
                parameters[name] = unquote(value)
            # A database can hang with its connections open, which no driver's time-out notices.
            async with asyncio.timeout(_SECONDS_TO_ANSWER):
                if "chat_id" in parameters:
                    bind_contextvars(chat_id=parameters["chat_id"])
                    await require_access(request, holder, parameters["chat_id"])
                learner = holder.learner
                USER.set((learner, parameters.get("chat_id") if learner is None else None))
                if learner is None or request.method not in ("GET", "HEAD"):
                    return await handle(request)
                readers = services_of(request).readers
                async with readers.setdefault(learner, asyncio.Semaphore(_READS_A_LEARNER)):
                    return await handle(request)

        return guarded


class LearnerRoute(ServiceRoute):
    """For the service too. Whatever it answers must be safe for a learner."""

    admits_learners = True


def authenticate(request: Request) -> Holder:
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    from_cookie = scheme.lower() != "bearer"
    if from_cookie:
        token = request.cookies.get(COOKIE, "")
    holder = token and services_of(request).tokens.holder_of(token.strip(), time.time())
    if not holder:
        cause = "the token is unknown or has expired" if token else "a bearer token is required"
        raise HTTPException(401, cause, {"WWW-Authenticate": "Bearer"})
    if from_cookie and request.method not in ("GET", "HEAD") and not _is_same_origin(request):
        raise HTTPException(403, "a cross-site write is refused")
    return holder


async def require_access(request: Request, holder: Holder, chat_id: str) -> None:
    """To a learner, somebody else's chat, an erased one and none at all look the same."""
    if holder.is_service:
        return
    try:
        state = request.scope["tutorlog.state"] = await services_of(request).states.read(chat_id)
        owner = state.learner
    except UnknownChat:
        owner = None
    if owner != holder.learner:
        raise UnknownChat(f"no chat has the id {chat_id!r}")


def own_learner(holder: Holder, asked: str | None) -> str | None:
    """The learner that a request is about: for a learner's token, always that learner."""
    if holder.is_service:
        return asked
    if asked not in (None, holder.learner):
        raise HTTPException(403, "learner: this token is another learner's")
    return holder.learner


def _is_same_origin(request: Request) -> bool:
    # Browsers send the first header only to HTTPS and loopback origins.
    if site := request.headers.get("sec-fetch-site"):
        return site == "same-origin"
    origin = request.headers.get("origin", "")
    return origin.partition("://")[2] == request.headers.get("host")

"""The guard in front of every route that touches chats.

A router takes `ServiceRoute`, `ReaderRoute` or `LearnerRoute` as its `route_class`. The token is
checked before any of the body is read, and for as long as the answer streams. Which chats it
reaches is for `reach` to say.
"""

import asyncio
import time
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any, ClassVar
from urllib.parse import unquote

from fastapi import HTTPException, Request, Response
from fastapi.responses import StreamingResponse
from fastapi.routing import APIRoute
from starlette.types import Receive, Send
from starlette.types import Scope as AsgiScope
from structlog.contextvars import bind_contextvars

from ...domain.errors import StoreError
from ...domain.limits import MIB
from .bodies import LimitedRequest
from .context import USER, Server, server_of
from .prefix import url
from .reach import Reach
from .tokens import Holder, Scope

# Sent by the page's scripts: whom their page was drawn for. All tabs share one cookie.
VIEWER_HEADER = "tutorlog-viewer"
MAX_SERVICE_BODY_BYTES = 64 * MIB
_SECONDS_TO_ANSWER = 60
_SECONDS_BETWEEN_CHECKS = 0.5
# At once. More wait, so that one learner cannot take every thread and connection.
_READS_A_LEARNER = 2
_NO_GOOD = "the token is unknown, has expired or was revoked"


class ServiceRoute(APIRoute):
    # The scopes that may read through it, and those that may write.
    readers: ClassVar[tuple[Scope, ...]] = ("admin",)
    writers: ClassVar[tuple[Scope, ...]] = ("admin",)
    # Routes with the same name here share a learner's rate limit.
    allowance: ClassVar[str] = "writes"
    learner_body_bytes: ClassVar[int] = 1 * MIB

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        # Generated clients name their methods after it.
        self.operation_id = self.name

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()
        takes_json = self.body_field is not None

        async def guarded(request: Request) -> Response:
            server, is_read = server_of(request), request.method in ("GET", "HEAD")
            holder = claimed_holder(request, server)
            if not is_read:
                request = await self._with_body(request, server, holder, as_json=takes_json)
            parameters = request.path_params
            for name, value in parameters.items():
                parameters[name] = unquote(value)
            # A database can hang with its connections open, which no driver's time-out notices.
            async with asyncio.timeout(_SECONDS_TO_ANSWER):
                await self._admit(server, holder, is_read=is_read)
                reach = Reach(holder, server.log.sync, server.states)
                request.scope["tutorlog.reach"] = reach
                if "chat_id" in parameters:
                    bind_contextvars(chat_id=parameters["chat_id"])
                    await reach.admit(parameters["chat_id"])
                    if not is_read and self._is_learners_act_on_the_page(request):
                        state = await reach.state(parameters["chat_id"])
                        if not holder.speaks_for(state.learner):
                            raise HTTPException(403, "a learner's chat is read-only for others")
                learner = holder.learner
                user = (learner, parameters.get("chat_id") if learner is None else holder.tenant)
                USER.set(user)
                if learner is None or not is_read:
                    response = await handle(request)
                else:
                    async with server.readers.setdefault(user, asyncio.Semaphore(_READS_A_LEARNER)):
                        response = await handle(request)
            if holder.lineage and isinstance(response, StreamingResponse):
                return _WhileValid(response, server, holder)
            return response

        return guarded

    def _is_learners_act_on_the_page(self, request: Request) -> bool:
        """A backend does send inputs for its learners, through the API."""
        is_page = VIEWER_HEADER in request.headers or self.path.startswith("/page/")
        return is_page and "learner" in self.writers

    async def _admit(self, server: Server, holder: Holder, *, is_read: bool) -> None:
        if await has_ended(server, holder):
            raise _unauthorized(_NO_GOOD)
        if holder.scope not in (self.readers if is_read else self.writers):
            raise HTTPException(403, f"this route is not for a token of scope {holder.scope!r}")

    async def _with_body(
        self, request: Request, server: Server, holder: Holder, *, as_json: bool
    ) -> Request:
        """A client can take as long over its body as it likes, so it is admitted again after."""
        await asyncio.wait_for(self._admit(server, holder, is_read=False), _SECONDS_TO_ANSWER)
        if holder.is_learner:
            server.rates.count(holder, self.allowance)
        limit = MAX_SERVICE_BODY_BYTES if holder.is_service else self.learner_body_bytes
        return await LimitedRequest.read(request, limit, as_json=as_json)


class ReaderRoute(ServiceRoute):
    """For a read model that is not for learners. It must hold no hidden solution."""

    readers = ("admin", "read")


class LearnerRoute(ServiceRoute):
    """For the others too. Whatever it answers must be safe for a learner."""

    readers = ("admin", "read", "learner")
    writers = ("admin", "learner")


class _WhileValid(Response):
    """A stream that stops when its token is revoked or expires."""

    def __init__(self, stream: Response, server: Server, holder: Holder) -> None:
        super().__init__(status_code=stream.status_code)
        self.raw_headers = stream.raw_headers
        self._stream, self._server, self._holder = stream, server, holder

    async def __call__(self, scope: AsgiScope, receive: Receive, send: Send) -> None:
        cut = asyncio.timeout(None)
        watching = asyncio.create_task(self._watch(cut))
        try:
            async with cut:
                await self._stream(scope, receive, send)
        except TimeoutError:
            if not cut.expired():
                raise
            await send({"type": "http.response.body", "body": b""})
        finally:
            watching.cancel()

    async def _watch(self, cut: asyncio.Timeout) -> None:
        while True:
            await asyncio.sleep(_SECONDS_BETWEEN_CHECKS)
            # While the database is away, nothing can be revoked and nothing new is read.
            with suppress(StoreError, TimeoutError):
                check = has_ended(self._server, self._holder)
                if await asyncio.wait_for(check, _SECONDS_BETWEEN_CHECKS):
                    cut.reschedule(0)
                    return


async def has_ended(server: Server, holder: Holder) -> bool:
    if holder.expires_at is None:
        return False
    return time.time() >= holder.expires_at or await server.revoked.includes(holder)


def cookie_name(request: Request) -> str:
    """A browser sends a host's cookies to all its ports, so each server needs a name of its own."""
    host = request.headers.get("x-forwarded-host") or request.headers.get("host", "")
    return f"tutorlog_{server_of(request).tokens.mark(host + url('/'))}"


def claimed_holder(request: Request, server: Server) -> Holder:
    """Its token is ours, but may have ended."""
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    from_cookie = scheme.lower() != "bearer"
    if from_cookie:
        token = request.cookies.get(cookie_name(request), "")
    holder = token and server.tokens.holder_of(token.strip())
    if not holder:
        raise _unauthorized(_NO_GOOD if token else "a bearer token is required")
    if request.headers.get(VIEWER_HEADER, holder.viewer) != holder.viewer:
        raise _unauthorized("somebody else has signed in since this page was opened")
    if from_cookie and request.method not in ("GET", "HEAD") and not _is_same_origin(request):
        raise HTTPException(403, "a cross-site write is refused")
    return holder


def _unauthorized(cause: str) -> HTTPException:
    return HTTPException(401, cause, {"WWW-Authenticate": "Bearer"})


def _is_same_origin(request: Request) -> bool:
    # Browsers send the first header only to HTTPS and loopback origins.
    if site := request.headers.get("sec-fetch-site"):
        return site == "same-origin"
    origin = request.headers.get("origin", "")
    return origin.partition("://")[2] == request.headers.get("host")

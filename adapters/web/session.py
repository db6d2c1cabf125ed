"""Signing a browser in and out, and the guard's refusals as pages for people."""

import time
from collections.abc import Callable, Coroutine
from dataclasses import replace
from typing import Any, TypeAlias

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import RedirectResponse

from ...domain.errors import InvalidInput, StoreError, UnknownChat, UnreadableLog
from ..http.access import COOKIE, LearnerRoute, ServiceRoute, has_ended
from ..http.context import holder_of, server_of
from ..http.prefix import url
from ..telemetry import logger
from .rendering import HEADERS, html

SERVICE_SESSION_SECONDS = 7 * 24 * 3600

Handler: TypeAlias = Callable[[Request], Coroutine[Any, Any, Response]]


class PageRoute(LearnerRoute):
    """A whole page. The pieces that scripts fetch are refused as the API's routes are."""

    def get_route_handler(self) -> Handler:
        guarded = super().get_route_handler()

        async def explained(request: Request) -> Response:
            try:
                if self.path == "/" and "token" in request.query_params:
                    return await _sign_in(request, request.query_params["token"].strip())
                return await guarded(request)
            except HTTPException as error:
                if error.status_code == 401:
                    return await _signed_out(was_refused=COOKIE in request.cookies)
                return await html("refused.html", error.status_code, cause="forbidden")
            except (UnknownChat, InvalidInput, RequestValidationError):
                return await html("refused.html", 404, cause="missing")
            except UnreadableLog:
                return await html("refused.html", 409, cause="damaged")
            except StoreError as error:
                logger().error("database_unavailable", cause=str(error))
                return await html("refused.html", 503, cause="unavailable")

        return explained


class ServicePageRoute(PageRoute):
    readers = writers = ServiceRoute.readers


class _SignOutRoute(LearnerRoute):
    writers = LearnerRoute.readers
    # A learner who is past the limit on writes can still leave.
    allowance = "sign-outs"


pieces = APIRouter(prefix="/page", route_class=_SignOutRoute)


@pieces.delete("/session")
async def sign_out(request: Request) -> Response:
    """Ends the session, wherever its cookie has been copied to."""
    holder = holder_of(request)
    if holder.expires_at is not None:
        await server_of(request).revoked.add(holder.lineage[-1], holder.expires_at)
    response = Response(status_code=204)
    response.delete_cookie(COOKIE, path=url("/"))
    return response


async def _sign_in(request: Request, token: str) -> Response:
    server, now = server_of(request), int(time.time())
    holder = server.tokens.holder_of(token)
    if holder is None or await has_ended(server, holder):
        return await _signed_out(was_refused=True)
    expires_at = holder.expires_at or now + SERVICE_SESSION_SECONDS
    # A token of its own, so that signing out ends this browser's access and no other.
    lineage = (*holder.lineage, server.tokens.new_id(holder.tenant, expires_at))
    response = RedirectResponse(url("/"), 303, HEADERS)
    response.set_cookie(
        COOKIE,
        server.tokens.mint(replace(holder, expires_at=expires_at, lineage=lineage)),
        max_age=expires_at - now,
        path=url("/"),
        httponly=True,
        # A strict cookie is withheld from this redirect when another site linked here.
        samesite="lax",
        secure=request.url.scheme == "https",
    )
    return response


async def _signed_out(*, was_refused: bool) -> Response:
    response = await html("signed_out.html", 401, was_refused=was_refused)
    response.headers["WWW-Authenticate"] = "Bearer"
    return response

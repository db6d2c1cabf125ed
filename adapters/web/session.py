"""Signing a browser in and out, and the guard's refusals as pages for people."""

import time
from collections.abc import Callable, Coroutine
from dataclasses import dataclass, replace
from typing import Any, TypeAlias
from urllib.parse import quote, unquote, urlencode

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, RedirectResponse

from ...domain.errors import InvalidInput, StoreError, UnknownChat, UnreadableLog
from ..http.access import LearnerRoute, ServiceRoute, claimed_holder, cookie_name, has_ended
from ..http.context import holder_of, server_of
from ..http.prefix import url
from ..telemetry import logger
from .rendering import HEADERS, html

SERVICE_SESSION_SECONDS = 7 * 24 * 3600

Handler: TypeAlias = Callable[[Request], Coroutine[Any, Any, Response]]


@dataclass(frozen=True, slots=True)
class _Link:
    """The page that was asked for, which is where signing in leads."""

    path: str
    query: list[tuple[str, str]]
    # Whom it was drawn for, if it has closed.
    viewer: str | None

    @property
    def address(self) -> str:
        return f"{self.path}?{urlencode(self.query)}" if self.query else self.path


class PageRoute(LearnerRoute):
    """A whole page. The pieces that scripts fetch are refused as the API's routes are."""

    def get_route_handler(self) -> Handler:
        guarded = super().get_route_handler()

        async def explained(request: Request) -> Response:
            link = self._link_of(request)
            try:
                if "token" in request.query_params:
                    return await _sign_in(request, link, request.query_params["token"].strip())
                if link.viewer is not None:
                    return await _reopen(request, link)
                return await guarded(request)
            except HTTPException as error:
                if error.status_code == 401:
                    had_session = link.viewer or cookie_name(request) in request.cookies
                    return await _signed_out(link, "ended" if had_session else None)
                return await html("refused.html", error.status_code, cause="forbidden")
            except UnknownChat:
                return await html("refused.html", 404, cause="missing")
            except (InvalidInput, RequestValidationError):
                return await html("refused.html", 400, cause="invalid")
            except UnreadableLog:
                return await html("refused.html", 409, cause="damaged")
            except StoreError as error:
                logger().error("database_unavailable", cause=str(error))
                return await html("refused.html", 503, cause="unavailable")

        return explained

    def _link_of(self, request: Request) -> _Link:
        """Built from the route's own pattern, so that it cannot lead to another site."""
        segments = {name: quote(unquote(v), safe="") for name, v in request.path_params.items()}
        asked = request.query_params
        query = [pair for pair in asked.multi_items() if pair[0] not in ("token", "for")]
        return _Link(url(self.path_format.format_map(segments)), query, asked.get("for"))


class ServicePageRoute(PageRoute):
    readers = writers = ServiceRoute.readers


class _SessionRoute(LearnerRoute):
    writers = LearnerRoute.readers
    # A learner who is past the limit on writes can still leave.
    allowance = "sign-outs"


pieces = APIRouter(prefix="/page", route_class=_SessionRoute)


@pieces.get("/session")
async def session(request: Request) -> Response:
    """In seconds from now, since a browser's clock can be wrong."""
    expires_at = holder_of(request).expires_at
    return JSONResponse({"expires_in": expires_at and expires_at - time.time()}, headers=HEADERS)


@pieces.delete("/session")
async def sign_out(request: Request) -> Response:
    """Ends the session, wherever its cookie has been copied to."""
    holder = holder_of(request)
    if holder.expires_at is not None:
        await server_of(request).revoked.add(holder.lineage[-1], holder.expires_at)
    return _without_cookie(request, Response(status_code=204))


async def _sign_in(request: Request, link: _Link, token: str) -> Response:
    server, now = server_of(request), int(time.time())
    holder = server.tokens.holder_of(token)
    if holder is None or await has_ended(server, holder):
        # Else whoever opened it would be one click from the chats of the person before.
        return _without_cookie(request, await _signed_out(link, "refused"))
    expires_at = holder.expires_at or now + SERVICE_SESSION_SECONDS
    # A token of its own, so that signing out ends this browser's access and no other.
    lineage = (*holder.lineage, server.tokens.new_id(holder.tenant, expires_at))
    is_theirs = link.viewer in (None, holder.viewer)
    response = RedirectResponse(link.address if is_theirs else url("/"), 303, HEADERS)
    response.set_cookie(
        cookie_name(request),
        server.tokens.mint(replace(holder, expires_at=expires_at, lineage=lineage)),
        max_age=expires_at - now,
        **_cookie_options(request),
    )
    return response


async def _reopen(request: Request, link: _Link) -> Response:
    """A page that closed opens again only for the person whom it was drawn for."""
    server = server_of(request)
    holder = claimed_holder(request, server)
    if await has_ended(server, holder):
        return await _signed_out(link, "ended")
    if holder.viewer != link.viewer:
        return await _signed_out(link, "replaced")
    return RedirectResponse(link.address, 303, HEADERS)


async def _signed_out(link: _Link, cause: str | None) -> Response:
    response = await html("signed_out.html", 401, link=link, cause=cause)
    response.headers["WWW-Authenticate"] = "Bearer"
    return response


def _without_cookie(request: Request, response: Response) -> Response:
    response.delete_cookie(cookie_name(request), **_cookie_options(request))
    return response


def _cookie_options(request: Request) -> dict[str, Any]:
    return {
        "path": url("/"),
        "httponly": True,
        # A strict cookie is withheld from the redirect when another site linked here.
        "samesite": "lax",
        "secure": request.url.scheme == "https",
    }

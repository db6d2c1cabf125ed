"""The page's routes."""

from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.staticfiles import StaticFiles
from starlette.types import ASGIApp, Receive, Scope, Send

from . import chat, frame, home, imports, progress, replay, sends, session, triage
from .rendering import html

# What programs and the page's scripts ask for.
_API_FOLDERS = ("v1", "page")


class _Assets(StaticFiles):
    def file_response(self, *args: Any, **kwargs: Any) -> Response:
        response = super().file_response(*args, **kwargs)
        # Checked on every use, so that an upgrade never pairs old scripts with new HTML.
        response.headers["Cache-Control"] = "no-cache"
        return response


def _with_a_page_for_browsers(not_found: ASGIApp) -> ASGIApp:
    async def answer(scope: Scope, receive: Receive, send: Send) -> None:
        is_a_page = scope["type"] == "http" and _asks_for_a_page(Request(scope))
        respond = await html("refused.html", 404, cause="unknown") if is_a_page else not_found
        await respond(scope, receive, send)

    return answer


def _asks_for_a_page(request: Request) -> bool:
    path: str = request.scope["path"].removeprefix(request.scope.get("root_path", ""))
    return (
        request.method in ("GET", "HEAD")
        and "text/html" in request.headers.get("accept", "")
        and path.lstrip("/").partition("/")[0] not in _API_FOLDERS
    )


def add_to(app: FastAPI) -> None:
    for router in (
        home.pages,
        chat.pages,
        triage.pages,
        progress.pages,
        replay.pages,
        chat.pieces,
        sends.pieces,
        sends.inputs,
        frame.pieces,
        imports.pieces,
        session.pieces,
    ):
        app.include_router(router, include_in_schema=False)
    app.mount("/static", _Assets(packages=[(__name__.rpartition(".")[0], "static")]))
    app.router.default = _with_a_page_for_browsers(app.router.default)

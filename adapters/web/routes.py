"""The page's routes."""

from typing import Any

from fastapi import FastAPI, Response
from fastapi.staticfiles import StaticFiles

from . import chat, frame, home, imports, progress, replay, sends, session, triage


class _Assets(StaticFiles):
    def file_response(self, *args: Any, **kwargs: Any) -> Response:
        response = super().file_response(*args, **kwargs)
        # Checked on every use, so that an upgrade never pairs old scripts with new HTML.
        response.headers["Cache-Control"] = "no-cache"
        return response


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

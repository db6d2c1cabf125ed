"""What surrounds every view: the list of chats, and who is signed in."""

from typing import Any

from fastapi import APIRouter, Request, Response

from ..http.access import LearnerRoute
from ..http.context import holder_of, log_of, services_of
from .rendering import html

pieces = APIRouter(prefix="/page", route_class=LearnerRoute)

CHATS_A_PAGE = 30


async def page(request: Request, template: str, **values: Any) -> Response:
    tutor = services_of(request).hub.tutor
    return await html(template, tutor=tutor, **await _listing(request, None), **values)


@pieces.get("/chats")
async def chat_rows(
    request: Request, cursor: str | None = None, current: str | None = None, view: str = "chat"
) -> Response:
    return await html("rows.html", current=current, view=view, **await _listing(request, cursor))


async def _listing(request: Request, cursor: str | None) -> dict[str, Any]:
    holder, show = holder_of(request), request.query_params.get("show")
    filters = ["waiting", "findings"] if holder.is_service else ["waiting"]
    chats = await log_of(request).summaries(
        learner=holder.learner,
        pending_problem=show == "waiting" or None,
        has_findings=(show == "findings" and show in filters) or None,
        limit=CHATS_A_PAGE,
        cursor=cursor,
    )
    show = show if show in filters else ""
    return {"holder": holder, "filters": filters, "show": show, "chats": chats}

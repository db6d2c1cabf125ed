"""What surrounds every view: the list of chats, and who is signed in."""

from typing import Any

from fastapi import APIRouter, Request, Response

from ..http.access import LearnerRoute, ReaderRoute
from ..http.context import holder_of, log_of, services_of
from ..importing.files import SUFFIXES
from .rendering import html
from .session import PageRoute

pieces = APIRouter(prefix="/page", route_class=LearnerRoute)

CHATS_A_PAGE = 30


class ReaderPageRoute(PageRoute):
    """For operators, with a read-only token too. It must hold no hidden solution."""

    readers = ReaderRoute.readers


async def page(request: Request, template: str, **values: Any) -> Response:
    values |= {"tutor": services_of(request).hub.tutor, "suffixes": SUFFIXES}
    return await html(template, **await _listing(request, None), **values)


@pieces.get("/chats")
async def chat_rows(
    request: Request, cursor: str | None = None, current: str | None = None, view: str = "chat"
) -> Response:
    return await html("rows.html", current=current, view=view, **await _listing(request, cursor))


async def _listing(request: Request, cursor: str | None) -> dict[str, Any]:
    holder, show = holder_of(request), request.query_params.get("show")
    filters = ["waiting"] if holder.is_learner else ["waiting", "findings"]
    chats = await log_of(request).summaries(
        learner=holder.learner,
        waiting=show == "waiting",
        has_findings=(show == "findings" and show in filters) or None,
        limit=CHATS_A_PAGE,
        cursor=cursor,
    )
    show = show if show in filters else ""
    return {"holder": holder, "filters": filters, "show": show, "chats": chats}

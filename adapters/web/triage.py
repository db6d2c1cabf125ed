"""The operator's overview: chats by what is wrong with them, those that need attention first."""

from typing import Any, Literal

from fastapi import APIRouter, Request, Response

from ...projections.findings import FindingKind
from ..http.context import log_of
from .frame import ReaderPageRoute, page

pages = APIRouter(route_class=ReaderPageRoute)

CHATS_A_PAGE = 50
# Counting to 1,000 makes the view twice as slow in a large database.
_COUNTED_UP_TO = 250

Flag = Literal["needs_attention", "has_findings", "pending_question", "pending_problem"]


@pages.get("/triage")
async def triage(
    request: Request,
    *,
    q: str = "",
    only: Flag | None = None,
    finding: FindingKind | None = None,
    learner: str | None = None,
    tenant: str | None = None,
    cursor: str | None = None,
) -> Response:
    log = log_of(request)
    # One more than is shown, which tells "250" from "250+".
    counts = await log.counts(learner=learner, tenant=tenant, up_to=_COUNTED_UP_TO + 1)
    flag: dict[str, Any] = {only: True} if only else {}
    found = await log.summaries(
        q=q or None,
        learner=learner,
        tenant=tenant,
        finding=finding,
        attention_first=True,
        limit=CHATS_A_PAGE,
        cursor=cursor,
        **flag,
    )
    asked = {"q": q, "only": only, "finding": finding, "learner": learner, "tenant": tenant}
    return await page(
        request, "triage.html", view="triage", current=None, counts=counts, found=found, asked=asked
    )

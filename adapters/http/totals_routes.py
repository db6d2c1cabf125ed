"""Progress, skills, usage and counts of chats."""

from datetime import datetime
from typing import Annotated

from fastapi import APIRouter, Query, Request

from ...domain.limits import MAX_PAGE_SIZE
from ...projections.model import Items, Page
from ...projections.progress import SkillProgress, SkillResults
from ...projections.standing import ChatCounts
from ...projections.usage import Usage
from ..store.totals import UsageBy
from .access import LearnerRoute, ReaderRoute
from .context import log_of
from .learner_routes import Cursor, Limit

learner_router = APIRouter(
    prefix="/v1", route_class=LearnerRoute, tags=["Learner or service token"]
)
router = APIRouter(prefix="/v1", route_class=ReaderRoute, tags=["Read or service token"])

Moment = Annotated[datetime | None, Query(description="ISO 8601. Without a zone it is UTC.")]


@learner_router.get("/learners/{learner}/progress")
async def progress(
    request: Request, learner: str, tenant: str | None = None, at: Moment = None
) -> Items[SkillProgress]:
    """One for each skill that the learner has concluded a problem on, soonest due first."""
    return await log_of(request).progress(learner, tenant=tenant, at=at)


@router.get("/skills")
async def skills(request: Request, tenant: str | None = None) -> Items[SkillResults]:
    """Each skill's results across learners."""
    return await log_of(request).skills(tenant=tenant)


@router.get("/usage")
async def usage(
    request: Request,
    by: UsageBy = "model",
    learner: str | None = None,
    tenant: str | None = None,
    since: Moment = None,
    until: Moment = None,
    limit: Limit = MAX_PAGE_SIZE,
    cursor: Cursor = None,
) -> Page[Usage]:
    """Steps, tokens and cost, from `since` up to but not including `until`."""
    return await log_of(request).usage(
        by, learner=learner, tenant=tenant, since=since, until=until, limit=limit, cursor=cursor
    )


@router.get("/counts")
async def counts(
    request: Request,
    learner: str | None = None,
    tenant: str | None = None,
    up_to: Annotated[int, Query(ge=1)] = 100,
) -> ChatCounts:
    """How many chats need attention, wait, or have each kind of finding."""
    return await log_of(request).counts(learner=learner, tenant=tenant, up_to=up_to)

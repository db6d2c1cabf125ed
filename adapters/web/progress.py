"""The operator's totals: skills across learners or for one, and usage over time."""

from datetime import UTC, datetime, time, timedelta
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from ..http.context import log_of
from .frame import ReaderPageRoute, page
from .skills import skill_cards

pages = APIRouter(route_class=ReaderPageRoute)


@pages.get("/progress")
async def progress(
    request: Request,
    days: Annotated[int, Query(ge=1, le=366)] = 30,
    learner: str | None = None,
    tenant: str | None = None,
) -> Response:
    log, today = log_of(request), datetime.combine(datetime.now(UTC), time(), UTC)
    since, until = today - timedelta(days - 1), today + timedelta(1)
    by_day = await log.usage("day", learner=learner, tenant=tenant, since=since, until=until)
    by_model = await log.usage("model", learner=learner, tenant=tenant, since=since, until=until)
    dates = [(since + timedelta(day)).date() for day in range(days)]
    used = {usage.key: usage for usage in by_day}
    return await page(
        request,
        "progress.html",
        view="progress",
        current=None,
        asked={"days": days, "learner": learner, "tenant": tenant},
        skills=await log.skills(tenant=tenant) if learner is None else (),
        cards=() if learner is None else await skill_cards(request, learner, tenant),
        days=[(date, used.get(date.isoformat())) for date in dates],
        models=by_model.items,
    )

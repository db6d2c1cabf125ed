"""The home view: a learner's skills, a review of those that are due, and a new practice."""

from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse

from ...domain.limits import MAX_NAME_LENGTH, MAX_PICKS, MAX_TITLE_LENGTH
from ..http.context import holder_of
from ..http.prefix import url
from .frame import page
from .rendering import HEADERS
from .session import PageRoute
from .skills import skill_cards

pages = APIRouter(route_class=PageRoute)

_LIMITS = {"picks": MAX_PICKS, "name": MAX_NAME_LENGTH, "title": MAX_TITLE_LENGTH}


@pages.get("/")
async def home(request: Request) -> Response:
    holder = holder_of(request)
    if holder.scope == "read":
        return RedirectResponse(url("/triage"), 303, HEADERS)
    cards = [] if holder.learner is None else await skill_cards(request, holder.learner)
    due = [card.pick for card in cards if card.is_due and card.pick][:MAX_PICKS]
    review = {
        "title": f"Review: {', '.join(pick.name for pick in due)}"[:MAX_TITLE_LENGTH],
        "picks": [pick.model_dump() for pick in due],
    }
    values = {"limits": _LIMITS, "cards": cards, "review": review}
    return await page(request, "home.html", view="home", current=None, **values)

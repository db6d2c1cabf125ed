"""The chat view. All of it is safe for a learner."""

import asyncio
from typing import Any

from fastapi import APIRouter, Request, Response

from ...domain.errors import ForeignTools
from ...domain.inputs import MAX_IMAGES, EditInput, Input, RegenerateInput
from ...projections.learner_view import Message
from ...projections.resumption import NEWEST_EVENTS, is_owed, resumption_of
from ...projections.summary import ChatState
from ..http.access import LearnerRoute
from ..http.context import Services, holder_of, log_of, services_of
from ..tutor.failures import Failure
from ..tutor.tutor import require_own_tools
from .frame import page
from .rendering import html
from .session import PageRoute

pages = APIRouter(route_class=PageRoute)
pieces = APIRouter(prefix="/page/chats/{chat_id}", route_class=LearnerRoute)

MESSAGES_A_PAGE = 40
_MESSAGES_AN_UPDATE = 12


@pages.get("/chats/{chat_id}")
async def chat(request: Request, chat_id: str) -> Response:
    values = await view_of(request, await log_of(request).state(chat_id), MESSAGES_A_PAGE)
    return await page(
        request, "chat.html", view="chat", current=chat_id, most_photos=MAX_IMAGES, **values
    )


@pieces.get("/update")
async def update(request: Request, chat_id: str, seen: int = 0) -> Response:
    """What is new, or 204 if the chat is idle at the version `seen`."""
    state = await log_of(request).state(chat_id)
    if state.version == seen and not state.turn_running:
        return Response(status_code=204)
    return await html("update.html", **await view_of(request, state))


@pieces.get("/earlier")
async def earlier(request: Request, chat_id: str, cursor: str) -> Response:
    log = log_of(request)
    messages = await log.messages(chat_id, limit=MESSAGES_A_PAGE, cursor=cursor, newest_first=True)
    return await html("messages.html", messages=messages, state=await log.state(chat_id))


async def view_of(
    request: Request, state: ChatState, limit: int = _MESSAGES_AN_UPDATE
) -> dict[str, Any]:
    """The chat as of `state`, even if it has since moved on."""
    log = log_of(request)
    cursor = state.version + 1
    messages = await log.messages(state.id, limit=limit, cursor=cursor, newest_first=True)
    newest = (
        await log.events(state.id, limit=NEWEST_EVENTS, cursor=cursor, newest_first=True)
        if is_owed(state)
        else ()
    )
    events = (entry.as_event() for entry in newest)
    resumption = resumption_of(state, events, holder_of(request).learner)
    offered = await asyncio.to_thread(_offered, services_of(request), state, messages.items)
    read_only = offered["is_foreign"] or not holder_of(request).speaks_for(state.learner)
    return {
        "read_only": read_only,
        "state": state,
        "messages": messages,
        "owed": resumption.is_owed,
        "failure": Failure.__members__.get(resumption.failure.upper()),
        "resumes": resumption.resumes and not read_only,
        **offered,
    }


def _offered(services: Services, state: ChatState, newest_first: list[Message]) -> dict[str, Any]:
    """Whether another app tutors the chat, and else what can be edited or asked for again."""
    log, is_foreign = services.log.sync, False
    try:
        require_own_tools(log, state.id, services.hub.tutor)
    except ForeignTools:
        is_foreign = True

    def accepts(given: Input) -> bool:
        return not (is_foreign or state.turn_running) and log.reads.accepts(state.id, given)

    own = next((message for message in newest_first if message.role == "learner"), None)
    # An edit would drop the photos.
    is_text = own and own.kind == "text" and not own.images
    return {
        "is_foreign": is_foreign,
        "editable": own if is_text and accepts(EditInput(text="?")) else None,
        "can_regenerate": accepts(RegenerateInput()),
    }

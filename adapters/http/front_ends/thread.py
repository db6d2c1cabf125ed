"""A chat as a stock client holds it: the learner's inputs, each with all that followed it."""

import re
from collections.abc import Iterable

from ....domain.values import JsonObject
from ....projections.learner_view import Message
from ....projections.summary import ChatState
from ...api.async_log import AsyncTutorLog

_INPUTS = ("text", "thinking", "next", "answer")
_OUR_ID = re.compile(r"tutorlog-(?:reply-)?([0-9]{1,15})")
_AT_ONCE = 8


def is_input(entry: Message) -> bool:
    return entry.kind in _INPUTS


def is_prose(entry: Message) -> bool:
    return entry.kind in ("reply", "failure") and bool(entry.text)


def id_at(position: int) -> str:
    return f"tutorlog-{position}"


def id_of_reply_to(position: int) -> str:
    return f"tutorlog-reply-{position}"


def position_in(message_id: str) -> int | None:
    """None for an id that the client made up."""
    found = _OUR_ID.match(message_id)
    return int(found[1]) if found else None


def data_of(entry: Message) -> JsonObject:
    return entry.model_dump(mode="json", exclude_none=True)


async def newest_inputs(log: AsyncTutorLog, state: ChatState, count: int) -> list[Message]:
    """As of this state, newest first."""
    found: list[Message] = []
    cursor: str | int | None = state.version + 1
    while cursor and len(found) < count:
        page = await log.messages(state.id, limit=_AT_ONCE, cursor=cursor, newest_first=True)
        found += filter(is_input, page)
        cursor = page.next_cursor
    return found[:count]


async def entries_after(log: AsyncTutorLog, state: ChatState, position: int) -> list[Message]:
    page = await log.messages(state.id, cursor=position or None)
    return [entry for entry in page if entry.position <= state.version]


async def screen_of(log: AsyncTutorLog, state: ChatState, entries: Iterable[Message]) -> JsonObject:
    """What to show beside the messages. `entries` reach back to the newest input."""
    question = verdict = None
    for entry in entries:
        if is_input(entry) or entry.kind == "conclusion":
            verdict = None if is_input(entry) else data_of(entry)
    if waiting := [call for call in state.open_calls if call.awaiting == "answer"]:
        page = await log.messages(state.id, cursor=waiting[0].position - 1, limit=1)
        question = next((data_of(entry) for entry in page if entry.kind == "question"), None)
    chat = state.for_learner().model_dump(mode="json")
    return {
        "problem": chat["active_problem"],
        "question": question,
        "verdict": verdict,
        "chat": chat,
    }

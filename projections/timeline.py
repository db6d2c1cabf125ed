"""A chat's log, event by event. It holds hidden solutions, so it is not for learners."""

import json
from collections.abc import Iterable
from dataclasses import dataclass

from ..domain import events as e
from ..domain.arguments import as_meant
from ..domain.calls import Call
from ..domain.chat import Chat, Effect
from ..domain.messages import retracted_count
from ..domain.roles import Roles
from ..domain.values import as_object, as_text, text_of
from .active_problem import ActiveProblem
from .replay import Replay, Report

_GIST_LENGTH = 240
_EXCERPT_LENGTH = 20_000


@dataclass(frozen=True, slots=True)
class Moment:
    position: int
    type: str
    gist: str
    # The call that it made or answered, with the status that the whole log gives it.
    call: Call | None
    is_stray: bool
    # What it did to problems: `posed`, or an outcome.
    moves: list[str]


@dataclass(frozen=True, slots=True)
class Timeline:
    """One page of moments, and the chat as it stood after one of them."""

    moments: list[Moment]
    # The start of that event's data, as indented JSON.
    excerpt: str
    then: Report
    final: Report
    # A pose or conclusion is between its call and its ack, where the readings part for a moment.
    awaits_result: bool

    @property
    def readings_differ(self) -> bool:
        true, blind = self.then.active_problem, self.then.result_blind_problem
        return _place(true) != _place(blind) and not self.awaits_result


def timeline_of(chat_id: str, events: Iterable[e.Event], at: int, page_size: int) -> Timeline:
    """In one pass that keeps no event. `at` is the position of one of them."""
    replay, chat = Replay(chat_id), Chat(chat_id)
    moments: list[Moment] = []
    excerpt, then = "", replay.report()
    under_way: list[Call] = []
    # To the end of the log, because a result past this page settles a call on it.
    for event in events:
        replay.extend([event])
        effect = chat.apply(event)
        if (chat.version - 1) // page_size == (at - 1) // page_size:
            moments.append(_moment(event, effect, chat.roles))
        if chat.version == at:
            excerpt, then = _excerpt(event), replay.report()
            moves = (call for call in chat.reply.calls if call.role in ("opens", "closes"))
            under_way = [call for call in moves if call.status == "dangling"]
    waiting = chat.reply.waiting_calls
    are_healthy = all(call.status == "acked" or call in waiting for call in under_way)
    final = replay.report() if chat.version > at else then
    return Timeline(moments, excerpt, then, final, bool(under_way) and are_healthy)


def _moment(event: e.Event, effect: Effect, roles: Roles) -> Moment:
    # Thinking changes a problem's counts, and is no move.
    moved = () if isinstance(event, e.LearnerInput) else effect.problems
    return Moment(
        position=event.originator_version,
        type=type(event).__name__,
        gist=_gist(event, roles)[:_GIST_LENGTH],
        call=effect.call,
        is_stray=isinstance(event, e.ToolAnswered) and effect.call is None,
        moves=[problem.outcome or "posed" for problem in moved],
    )


def _excerpt(event: e.Event) -> str:
    """Stops early, because indenting deep data makes it hundreds of times as long."""
    text = ""
    for piece in json.JSONEncoder(indent=2, ensure_ascii=False).iterencode(event.data):
        text += piece[: _EXCERPT_LENGTH + 1]
        if len(text) > _EXCERPT_LENGTH:
            return text[:_EXCERPT_LENGTH] + "..."
    return text


def _gist(event: e.Event, roles: Roles) -> str:
    data = event.data
    match event:
        case e.ToolCalled():
            kind = roles.of(as_text(data["call"].get("name")))[1]
            meant = as_meant(data["call"].get("arguments"), kind)
            telling = (kind.statement, kind.verdict, "question", "prompt", kind.outcome, *meant)
            told = (as_text(meant.get(name)) for name in telling)
            return next(filter(None, told), "")
        case e.ModelReplied():
            return text_of(data.get("content")) or as_text(data.get("errorMessage"))
        case e.DismissalMarked():
            return as_text(as_object(data.get("details")).get("problemCallId"))
        case e.ApprovalMarked():
            call_id = as_text(as_object(data.get("details")).get("toolCallId"))
            return f"The call {call_id} waits for approval."
        case e.RetractionMarked():
            return f"Messages taken back: {retracted_count(data)}."
        case e.MessageEvent():
            return text_of(data.get("content"))
        case _:
            return as_text(data.get("title"))


def _place(problem: ActiveProblem | None) -> int | None:
    return problem and problem.position

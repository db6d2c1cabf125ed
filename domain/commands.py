"""The rules of commands. Each refuses, or adds its events to the chat."""

from typing import Any

from . import gate, wording
from .calls import GATED_TOOLS, QUESTION_TOOLS, Call
from .chat import PRACTICE, TEACH, Chat
from .dismissal import require_active, settle_dismissal
from .errors import Refused
from .events import ChatChanged, ChatStarted
from .inputs import ChatChanges, ContinueInput, Input, NewChat, NextInput, TextInput
from .lease import FREE
from .messages import COMPACTION, NEXT, PICKS, WORKING, Message, marker
from .parts import ToolResult, parts_of, text, tool_result
from .values import JsonObject


def start(chat: Chat, new: NewChat) -> None:
    if chat.version:
        raise Refused(f"chat {chat.id!r} already exists")
    chat.add_fact(ChatStarted, {"kind": new.kind, "title": new.title, "learner": new.learner})
    if new.picks:
        words = wording.picks((pick.id, pick.name, pick.statement) for pick in new.picks)
        details: JsonObject = {"propositions": [p.model_dump() for p in new.picks], "chains": []}
        chat.add_message(marker(PICKS, words, details, display=False))


def change(chat: Chat, changes: ChatChanges) -> None:
    if changes.coverage is not None and chat.kind != TEACH:
        raise Refused(f"only a teach chat has a coverage; {chat.id!r} is of kind {chat.kind!r}")
    given = changes.model_dump(exclude_unset=True)
    if changed := {name: value for name, value in given.items() if value != getattr(chat, name)}:
        chat.add_fact(ChatChanged, changed)


def send(chat: Chat, learner_input: Input) -> None:
    chat.admit(None)
    message = _message_for(chat, learner_input)
    settle_dismissal(chat)
    if message is not None:
        chat.add_message(message)


def _message_for(chat: Chat, given: Input) -> JsonObject | None:
    if isinstance(given, ContinueInput):
        if not chat.needs_continuation and chat.slot.pending_dismissal is None:
            raise Refused(f"the model owes no reply in chat {chat.id!r}")
        return None
    if isinstance(given, NextInput):
        if chat.kind != PRACTICE:
            raise Refused(f"`next` needs a practice chat; {chat.id!r} is of kind {chat.kind!r}")
        if chat.slot.active:
            raise Refused("a problem is still active: answer or dismiss it first")
        return marker(NEXT, wording.NEXT_PROBLEM, {}, display=False)
    _require_words(given.text, "text")
    if isinstance(given, TextInput):
        return {"role": "user", "content": given.text}
    require_active(chat, given.problem_call_id, given.position)
    details = {"problemCallId": given.problem_call_id, "commit": given.commit, "text": given.text}
    words = wording.working(given.text, commit=given.commit)
    return marker(WORKING, words, details, display=True)


def record_step(chat: Chat, reply: Message, turn_id: str | None) -> list[tuple[Call, ToolResult]]:
    """Add a reply and the gate's results, and answer with each decided call and its result."""
    chat.admit(turn_id)
    chat.add_message(reply.as_json())
    decided: list[tuple[Call, ToolResult]] = []
    # The calls of an aborted or failed reply may be cut short, so they are never run.
    for call in () if chat.reply.broken else chat.reply.calls:
        if call.name in GATED_TOOLS:
            is_cut_short = reply.stop_reason == "length" and call is chat.reply.calls[-1]
            result = gate.answer(chat, call, is_cut_short=is_cut_short)
            chat.add_message(result.block)
            decided.append((call, result))
    _free_if_turn_is_over(chat)
    return decided


def record_result(
    chat: Chat,
    call_id: str,
    content: Any,
    *,
    is_error: bool,
    details: Any,
    position: int | None,
    turn_id: str | None,
) -> None:
    chat.admit(turn_id)
    call = _call_to_answer(chat, call_id, position)
    parts = parts_of([text(content).block] if isinstance(content, str) else content)
    result = tool_result(call.id, call.name, parts, is_error=is_error).block
    chat.add_message(result if details is None else {**result, "details": details})
    _free_if_turn_is_over(chat)


def _call_to_answer(chat: Chat, call_id: str, position: int | None) -> Call:
    named = [c for c in chat.reply.calls if c.id == call_id and position in (None, c.position)]
    call = next((c for c in named if c.status == "dangling" and c.name not in GATED_TOOLS), None)
    if call is None:
        if named and named[-1].name in GATED_TOOLS:
            raise Refused(f"only the gate answers `{named[-1].name}` calls")
        place = "" if position is None else f" at position {position}"
        raise Refused(f"no call {call_id!r}{place} waits for a result in chat {chat.id!r}")
    if chat.reply.call_answered_by(call.id, call.name) is not call:
        raise Refused(f"an earlier call has the same id {call_id!r} and tool: answer it first")
    return call


def is_last_step(chat: Chat) -> bool:
    """Whether the turn ends with the newest reply, once its open calls have their results."""
    reply = chat.reply
    dismissed = chat.slot.pending_dismissal is not None
    return not reply.calls or reply.broken or reply.asks or reply.hands_over or dismissed


def _free_if_turn_is_over(chat: Chat) -> None:
    if is_last_step(chat) and all(call.name in QUESTION_TOOLS for call in chat.reply.open_calls):
        chat.lease = FREE


def compact(chat: Chat, summary: str, first_kept_message_id: str, turn_id: str | None) -> None:
    chat.admit(turn_id)
    _require_words(summary, "summary")
    details = {"firstKeptMessageId": first_kept_message_id}
    chat.add_message(marker(COMPACTION, summary, details, display=False))


def _require_words(words: str, name: str) -> None:
    if not words or words.isspace():
        raise Refused(f"`{name}` is blank")

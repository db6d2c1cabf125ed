"""The rules of commands. Each refuses, or adds its events to the chat."""

from collections.abc import Sequence
from typing import Any

from . import gate, retraction, wording
from .calls import Call
from .chat import PRACTICE, TEACH, Chat
from .declarations import declaration_of
from .dismissal import require_active, settle_dismissal
from .errors import Refused
from .events import ChatChanged, ChatStarted
from .inputs import (
    AnswerInput,
    ChatChanges,
    ContinueInput,
    EditInput,
    Input,
    NewChat,
    NextInput,
    RegenerateInput,
    TextInput,
    ThinkingInput,
)
from .lease import FREE
from .messages import APPROVAL, COMPACTION, NEXT, PICKS, RECOVERY, WORKING, Message, marker
from .parts import ToolResult, parts_of, text
from .photos import Photo, with_photos
from .roles import NO_QUESTIONS, RECORD_ROLES
from .values import JsonObject


def start(chat: Chat, new: NewChat) -> None:
    if chat.version:
        raise Refused(f"chat {chat.id!r} already exists")
    usual = RECORD_ROLES if new.kind == TEACH else NO_QUESTIONS
    roles = declaration_of(new.tool_roles.as_roles() if new.tool_roles else usual)
    settings = {"kind": new.kind, "title": new.title, "learner": new.learner}
    optional = new.model_dump(include={"tenant", "metadata"}, exclude_none=True)
    chat.add_fact(ChatStarted, {**settings, "toolRoles": roles, **optional})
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


def send(chat: Chat, given: Input, photos: Sequence[Photo] = ()) -> None:
    """`photos` are the input's images, as they are to be stored."""
    chat.admit(None)
    approvals = [call for call in chat.reply.open_calls if call.awaiting == "approval"]
    message = None
    match given:
        case ContinueInput() if approvals:
            return
        case ContinueInput():
            if not chat.needs_continuation and chat.slot.pending_dismissal is None:
                raise Refused(f"the model owes no reply in chat {chat.id!r}")
        case RegenerateInput():
            retraction.retract_since_input(chat)
        case AnswerInput():
            _answer(chat, given)
        case EditInput():
            message = _message_for(chat, given)
            retraction.retract_input(chat)
        case _:
            message = with_photos(_message_for(chat, given, has_photos=bool(photos)), photos)
    for call in approvals:
        chat.add_message(
            chat.reply.result_for(call, [text(wording.NOT_APPROVED)], is_error=True).block
        )
    settle_dismissal(chat)
    if message is not None:
        chat.add_message(message)


def _message_for(
    chat: Chat,
    given: TextInput | EditInput | ThinkingInput | NextInput,
    *,
    has_photos: bool = False,
) -> JsonObject:
    if isinstance(given, NextInput):
        if chat.kind != PRACTICE:
            raise Refused(f"`next` needs a practice chat; {chat.id!r} is of kind {chat.kind!r}")
        if chat.slot.active:
            raise Refused("a problem is still active: answer or dismiss it first")
        return marker(NEXT, wording.NEXT_PROBLEM, {}, display=False)
    if not has_photos:
        _require_words(given.text, "text")
    if not isinstance(given, ThinkingInput):
        return {"role": "user", "content": given.text}
    require_active(chat, given.problem_call_id, given.position)
    details = {"problemCallId": given.problem_call_id, "commit": given.commit, "text": given.text}
    words = wording.working(given.text, commit=given.commit)
    return marker(WORKING, words, details, display=True)


def _answer(chat: Chat, given: AnswerInput) -> None:
    _require_words(given.text, "text")
    asked = (call for call in chat.reply.open_calls if call.awaiting == "answer")
    call = next(
        (c for c in asked if c.id == given.call_id and given.position in (None, c.position)), None
    )
    if call is None:
        raise Refused(f"no question {given.call_id!r} waits for an answer in chat {chat.id!r}")
    chat.add_message(chat.reply.result_for(call, [text(given.text)], is_error=False).block)


def record_step(chat: Chat, reply: Message, turn_id: str | None) -> list[tuple[Call, ToolResult]]:
    """Add a reply and the gate's results, and answer with each decided call and its result."""
    chat.admit(turn_id)
    chat.add_message(reply.as_json())
    decided: list[tuple[Call, ToolResult]] = []
    allowed = None
    # The calls of an aborted or failed reply may be cut short, so they are never run.
    for call in () if chat.reply.broken else chat.reply.calls:
        if call.role in ("opens", "closes"):
            is_cut_short = reply.stop_reason == "length" and call is chat.reply.calls[-1]
            if result := gate.answer(chat, call, after=allowed, is_cut_short=is_cut_short):
                chat.add_message(result.block)
                decided.append((call, result))
            else:
                allowed = call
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
    call = _open_call(chat, call_id, position)
    if chat.reply.call_answered_by(call.id, call.name) is not call:
        raise Refused(f"an earlier call has the same id {call_id!r} and tool: answer it first")
    if not is_error and (objection := gate.objection_to_ack(chat, call)):
        content, is_error = objection, True
    parts = parts_of([text(content).block] if isinstance(content, str) else content)
    result = chat.reply.result_for(call, parts, is_error=is_error).block
    chat.add_message(result if details is None else {**result, "details": details})
    _free_if_turn_is_over(chat)


def await_approval(chat: Chat, call_id: str, position: int | None, turn_id: str | None) -> None:
    chat.admit(turn_id)
    call = _open_call(chat, call_id, position)
    if call.awaiting == "answer":
        raise Refused(f"{call_id!r} is a question: it waits for an answer")
    if not call.awaiting:
        details = {"toolCallId": call.id, "callIndex": call.position - chat.reply.calls[0].position}
        chat.add_message(marker(APPROVAL, "", details, display=False))


def _open_call(chat: Chat, call_id: str, position: int | None) -> Call:
    named = [c for c in chat.reply.calls if c.id == call_id and position in (None, c.position)]
    call = next((c for c in named if c.status == "dangling" and not c.is_own), None)
    if call is not None:
        return call
    if named and named[-1].is_own:
        raise Refused(f"only the gate answers `{named[-1].name}` calls")
    place = "" if position is None else f" at position {position}"
    raise Refused(f"no call {call_id!r}{place} waits for a result in chat {chat.id!r}")


def is_last_step(chat: Chat) -> bool:
    """Whether the turn ends with the newest reply, once its open calls have their results."""
    reply = chat.reply
    is_plain = not (reply.calls or chat.needs_continuation)
    waits = reply.hands_over or reply.pending_question or chat.slot.pending_dismissal is not None
    return is_plain or reply.broken or waits


def _free_if_turn_is_over(chat: Chat) -> None:
    is_over = is_last_step(chat) and all(c.awaiting == "answer" for c in chat.reply.open_calls)
    if is_over and not chat.lease.lasts_until_released:
        chat.lease = FREE


def compact(
    chat: Chat,
    summary: str,
    first_kept_message_id: str,
    turn_id: str | None,
    spent: JsonObject,
) -> None:
    chat.admit(turn_id)
    _require_words(summary, "summary")
    cost = {key: spent[key] for key in ("provider", "model", "usage") if key in spent}
    details = {**cost, "firstKeptMessageId": first_kept_message_id}
    chat.add_message(marker(COMPACTION, summary, details, display=False))


def note_recovery(chat: Chat, remedy: JsonObject, turn_id: str | None) -> None:
    chat.admit(turn_id)
    chat.add_message(marker(RECOVERY, "", remedy, display=False))


def _require_words(words: str, name: str) -> None:
    if not words or words.isspace():
        raise Refused(f"`{name}` is blank")

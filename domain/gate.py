"""The gate: it answers `problem` and `conclude` calls from the chat as it is now."""

from pydantic import ValidationError

from . import wording
from .arguments import as_meant
from .calls import PROBLEM, Call
from .chat import Chat
from .parts import ToolResult, text, tool_result
from .tools import TOOL_ARGUMENTS
from .validation import faults_of


def answer(chat: Chat, call: Call, *, is_cut_short: bool) -> ToolResult:
    """The result for a gated call of the newest reply."""
    objection = _objection_to_move(chat, call) or _objection_to_arguments(call, is_cut_short)
    if objection:
        return tool_result(call.id, call.name, [text(objection)], is_error=True)
    return ack(call.id, call.name)


def ack(call_id: str, tool: str) -> ToolResult:
    words = wording.POSED if tool == PROBLEM else wording.CONCLUDED
    return tool_result(call_id, tool, [text(words)], is_error=False)


def _objection_to_move(chat: Chat, call: Call) -> str | None:
    active = chat.slot.active
    if chat.slot.pending_dismissal is not None:
        return wording.SET_ASIDE
    if call.name == PROBLEM:
        return wording.ALREADY_ACTIVE if active else None
    if active is None:
        return wording.NOTHING_ACTIVE
    return wording.JUST_POSED if active.position >= chat.reply.calls[0].position else None


def _objection_to_arguments(call: Call, is_cut_short: bool) -> str | None:
    # Clients complete half-written JSON, so such arguments can look whole.
    if is_cut_short:
        return wording.CUT_SHORT
    try:
        TOOL_ARGUMENTS[call.name].model_validate(as_meant(call.arguments))
    except ValidationError as error:
        return wording.invalid_arguments(call.name, faults_of(error))
    return None

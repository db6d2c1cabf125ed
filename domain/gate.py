"""The gate: it judges the calls that open and close problems, from the chat as it is now."""

from pydantic import ValidationError

from . import wording
from .arguments import as_meant
from .calls import Call
from .chat import Chat
from .latex import eaten_command
from .parts import ToolResult, text, tool_result
from .roles import ProblemKind
from .tools import TOOL_ARGUMENTS
from .validation import faults_of
from .values import JsonObject, as_text


def answer(chat: Chat, call: Call, *, after: Call | None, is_cut_short: bool) -> ToolResult | None:
    """The call's result, or None if it is allowed and the host's to run.

    `after` is the last such call before it, which is taken as acked.
    """
    kind = chat.roles.of(call.name)[1]
    meant = as_meant(call.arguments, kind)
    objection = (
        _objection_to_move(chat, call, after)
        # Clients complete half-written JSON, so such arguments can look whole.
        or (is_cut_short and wording.CUT_SHORT)
        or (call.is_own and _objection_to_arguments(call, meant))
        or _objection_to_words(call, meant, kind)
    )
    if objection:
        return chat.reply.result_for(call, [text(objection)], is_error=True)
    return ack(call.id, call.name, opens=call.role == "opens") if call.is_own else None


def ack(call_id: str, tool: str, *, opens: bool) -> ToolResult:
    words = wording.POSED if opens else wording.CONCLUDED
    return tool_result(call_id, tool, [text(words)], is_error=False)


def objection_to_ack(chat: Chat, call: Call) -> str | None:
    """The slot may have changed between the gate's judgement and the host's result."""
    return _objection_to_move(chat, call, None) if call.role == "opens" else None


def _objection_to_move(chat: Chat, call: Call, after: Call | None) -> str | None:
    if chat.slot.pending_dismissal is not None:
        return wording.SET_ASIDE
    roles, active = chat.roles, chat.slot.active
    if after:
        kind = roles.of(after.name)[1] if after.role == "opens" else None
        is_new = True
    else:
        kind = active and roles.kind(active.kind)
        is_new = bool(active and active.position >= chat.reply.calls[0].position)
    if call.role == "opens":
        return wording.already_active(kind.closes) if kind else None
    if kind is None:
        return wording.nothing_active(roles.of(call.name)[1].opens)
    if kind.closes != call.name:
        return wording.other_kind(kind.name, kind.closes)
    return wording.JUST_POSED if is_new else None


def _objection_to_words(call: Call, meant: JsonObject, kind: ProblemKind) -> str | None:
    """Only in what a learner will read: a host's other arguments are its own affair."""
    # It would take the slot and leave the learner nothing to read.
    if call.role == "opens" and not as_text(meant.get(kind.statement)).strip():
        return wording.invalid_arguments(call.name, f"{kind.statement}: must be the problem's text")
    for name in (kind.statement, *kind.shown, kind.solution, kind.verdict):
        if name in meant and (command := eaten_command(meant[name])):
            return wording.invalid_arguments(call.name, wording.single_backslash(name, command))
    return None


def _objection_to_arguments(call: Call, meant: JsonObject) -> str | None:
    try:
        TOOL_ARGUMENTS[call.name].model_validate(meant)
    except ValidationError as error:
        return wording.invalid_arguments(call.name, faults_of(error))
    return None

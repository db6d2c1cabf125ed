"""A chat's state, the same through every interface. A learner gets it through `for_learner`."""

from datetime import datetime
from functools import lru_cache
from typing import Literal, Self

from pydantic import Field

from ..domain.calls import Call
from ..domain.chat import PRACTICE, TEACH, Chat, Phase
from ..domain.limits import MAX_CALLS_PER_MESSAGE, MAX_NAME_LENGTH
from ..domain.values import JsonObject, moment_of
from .active_problem import ActiveProblem, shown_of
from .model import ReadModel
from .standing import Attention, FindingCounts, attention_of

Status = Literal["Waiting for input", "Problem waiting", "Working…"]
_NOT_FOR_LEARNERS = ("source", "metadata", "finding_counts", "attention")


def _is_none(value: object) -> bool:
    return value is None


class CallRef(ReadModel):
    """Has no arguments: those of a quiz can hold its answer."""

    call_id: str
    name: str
    position: int
    # What it waits for from a person, if anything.
    awaiting: Literal["answer", "approval"] | None = None


class CallCounts(ReadModel):
    acked: int
    errored: int
    dangling: int


class ChatState(ReadModel):
    id: str
    title: str
    kind: str
    learner: str | None
    version: int
    message_count: int
    active_problem: ActiveProblem | None
    pending_problem: bool
    pending_dismissal: str | None
    pending_question: bool
    needs_continuation: bool
    phase: Phase | None
    coverage: float | None
    status: Status | None
    turn_running: bool
    open_calls: list[CallRef]
    calls: CallCounts
    stray_results: int
    created_at: datetime
    updated_at: datetime
    tenant: str | None = None
    needs_attention: bool = False
    # Why it does.
    attention: Attention | None = Field(default=None, exclude_if=_is_none)
    # Those of its last import or heal, less those that later events have settled.
    finding_counts: FindingCounts | None = Field(default=None, exclude_if=_is_none)
    # The name and line of the file that it was imported from.
    source: str | None = Field(default=None, exclude_if=_is_none)
    metadata: JsonObject | None = Field(default=None, exclude_if=_is_none)

    def for_learner(self) -> Self:
        held = [name for name in _NOT_FOR_LEARNERS if getattr(self, name) is not None]
        return self.model_copy(update=dict.fromkeys(held)) if held else self

    def during_turn(self) -> Self:
        running: JsonObject = {"turn_running": True, "status": self.status or "Working…"}
        if self.attention == "open_call":
            running |= {"needs_attention": False, "attention": None}
        return self.model_copy(update=running)


def state_of(chat: Chat, finding_counts: FindingCounts | None = None) -> ChatState:
    """The state as the log gives it. Whether a turn is running is not on the log."""
    reply, active, counts = chat.reply, chat.slot.active, finding_counts or {}
    pending_question, attention = reply.pending_question, attention_of(chat, counts)
    status: Status | None = None
    if pending_question:
        status = "Waiting for input"
    elif chat.kind == PRACTICE and active:
        status = "Problem waiting"
    fields = {
        "id": chat.id,
        "title": chat.title,
        "kind": chat.kind,
        "learner": chat.learner,
        "version": chat.version,
        "message_count": chat.message_count,
        "active_problem": active and shown_of(active),
        "pending_problem": active is not None,
        "pending_dismissal": chat.slot.pending_dismissal,
        "pending_question": pending_question,
        "needs_continuation": chat.needs_continuation,
        "phase": chat.phase if chat.kind == TEACH else None,
        "coverage": chat.coverage if chat.kind == TEACH else None,
        "status": status,
        "turn_running": False,
        "open_calls": list(map(_ref_to, reply.open_calls)),
        "calls": {
            "acked": chat.calls_acked,
            "errored": chat.calls_errored,
            "dangling": chat.calls_made - chat.calls_acked - chat.calls_errored,
        },
        "stray_results": chat.stray_results,
        "created_at": moment_of(chat.created_at),
        "updated_at": moment_of(chat.updated_at),
        "tenant": chat.tenant,
        "needs_attention": attention is not None,
        "attention": attention,
        "finding_counts": counts,
        "source": chat.source,
        "metadata": chat.metadata,
    }
    return ChatState.of(fields)


def _ref_to(call: Call) -> CallRef:
    """Cached, because each of a reply's results lists the same open calls again."""
    is_short = len(call.id) + len(call.name) <= MAX_NAME_LENGTH
    return (_cached_ref if is_short else _ref)(call.id, call.name, call.position, call.awaiting)


def _ref(
    call_id: str, name: str, position: int, awaiting: Literal["answer", "approval"] | None
) -> CallRef:
    return CallRef(call_id=call_id, name=name, position=position, awaiting=awaiting)


_cached_ref = lru_cache(2 * MAX_CALLS_PER_MESSAGE)(_ref)

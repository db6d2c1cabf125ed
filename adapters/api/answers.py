"""What commands answer, beyond a chat's state."""

from datetime import datetime
from typing import Any, Literal

from pydantic import Field

from ...domain.calls import Call
from ...domain.chat import Chat
from ...domain.commands import is_last_step
from ...domain.messages import Message
from ...domain.parts import ToolResult, words_in
from ...domain.values import JsonObject
from ...projections.model import ReadModel
from ...projections.replay import Report
from ...projections.summary import CallRef, ChatState


class GateResult(CallRef):
    """The gate's answer to a call that opens or closes a problem. `text` is meant for the model."""

    is_error: bool
    text: str


class OpenCall(CallRef):
    """A call to one of the caller's own tools, with its arguments as the model wrote them."""

    arguments: Any


class Step(ReadModel):
    """With `ends_turn`, the model is not asked again, though open calls still need results."""

    results: list[GateResult]
    open_calls: list[OpenCall]
    ends_turn: bool
    state: ChatState


def step_of(
    chat: Chat, reply: Message, decided: list[tuple[Call, ToolResult]], state: ChatState
) -> Step:
    results = [
        {**_named(call), "is_error": result.is_error, "text": words_in(result.parts)}
        for call, result in decided
    ]
    open_calls: list[JsonObject] = []
    if state.open_calls:
        made = dict(zip([call.position for call in chat.reply.calls], reply.calls, strict=True))
        open_calls = [
            {**_named(call), "awaiting": call.awaiting, "arguments": made[call.position].arguments}
            for call in chat.reply.open_calls
        ]
    ends_turn = is_last_step(chat)
    return Step.of(
        {"results": results, "open_calls": open_calls, "ends_turn": ends_turn, "state": state}
    )


def _named(call: Call) -> JsonObject:
    return {"call_id": call.id, "name": call.name, "position": call.position}


class TurnLease(ReadModel):
    turn_id: str
    expires_at: datetime
    state: ChatState
    # It is the first answer to a repeated idempotency key, so another caller may be playing it.
    repeated: bool = Field(default=False, exclude=True)


class Imported(Report):
    outcome: Literal["created", "updated", "unchanged"]

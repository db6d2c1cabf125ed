"""What commands answer, beyond a chat's state."""

from datetime import datetime
from typing import Any, Literal

from pydantic import Field

from ...projections.model import ReadModel
from ...projections.replay import Report
from ...projections.summary import CallRef, ChatState


class GateResult(CallRef):
    """The gate's answer to a `problem` or `conclude` call. `text` is meant for the model."""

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


class TurnLease(ReadModel):
    turn_id: str
    expires_at: datetime
    state: ChatState
    # It is the first answer to a repeated idempotency key, so another caller may be playing it.
    repeated: bool = Field(default=False, exclude=True)


class Imported(Report):
    outcome: Literal["created", "updated", "unchanged"]

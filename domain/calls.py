"""Tool calls, and the pairing of results with them."""

from typing import Any, Literal

from msgspec import Struct

from .parts import Part, ToolResult, tool_result
from .roles import Role

# On a result: how many waiting calls with its id and tool it passes over. The gate needs this to
# refuse the second of two such calls while the host has yet to answer the first.
SKIPS = "toolCallSkips"


class Call(Struct, omit_defaults=True, gc=False):
    """Models reuse ids and send empty ones, so `position` is what identifies a call."""

    id: str
    name: str
    position: int
    message_index: int
    role: Role = ""
    # It is to one of our own two tools, which only the gate answers.
    is_own: bool = False
    # Kept only while a call that opens or closes a problem waits for its result.
    arguments: Any = None
    status: Literal["dangling", "acked", "errored"] = "dangling"
    # What a person has yet to give.
    awaiting: Literal["answer", "approval"] | None = None
    is_retracted: bool = False


class Reply(Struct, omit_defaults=True, gc=False):
    """The newest assistant message: the only one whose calls can still be answered."""

    calls: list[Call] = []
    at: int | None = None
    # It was aborted or it failed.
    broken: bool = False
    # None before the first reply, and after a retraction of this one.
    message_index: int | None = None
    asks: bool = False
    has_approvals: bool = False
    # It has an acked pose or a dismissed question, so the learner moves next.
    hands_over: bool = False
    # Learner input or a dismissal marker came after it.
    overtaken: bool = False
    failed: bool = False

    def call_answered_by(self, call_id: str, tool_name: str, skips: object = 0) -> Call | None:
        """The first unanswered call with this id and name, else the first with this id."""
        same_id, passed = None, 0
        for call in self.calls:
            if call.id == call_id and call.status == "dangling":
                if call.name == tool_name:
                    if not skips or passed == skips:
                        return call
                    passed += 1
                same_id = same_id or call
        return same_id

    def result_for(self, call: Call, parts: list[Part], *, is_error: bool) -> ToolResult:
        """One that pairs with this very call."""
        before = self.calls[: call.position - self.calls[0].position]
        skips = sum(
            [c.id == call.id and (c.name, c.status) == (call.name, "dangling") for c in before]
        )
        own = {SKIPS: skips} if skips else None
        return tool_result(call.id, call.name, parts, is_error=is_error, own=own)

    @property
    def open_calls(self) -> list[Call]:
        """The calls that wait for a caller's result."""
        if self.broken:
            return []
        return [call for call in self.calls if call.status == "dangling" and not call.is_own]

    @property
    def waiting_calls(self) -> list[Call]:
        """The open calls that wait for a person, and so are no damage."""
        return [call for call in self.open_calls if call.awaiting]

    @property
    def waits(self) -> bool:
        return (self.asks or self.has_approvals) and bool(self.waiting_calls)

    @property
    def pending_question(self) -> bool:
        return self.asks and any(call.awaiting == "answer" for call in self.open_calls)

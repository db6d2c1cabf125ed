"""Tool calls, and the pairing of results with them."""

from typing import Any, Literal

from msgspec import Struct

PROBLEM = "problem"
CONCLUDE = "conclude"
GATED_TOOLS = frozenset({PROBLEM, CONCLUDE})
QUESTION_TOOLS = frozenset({"quiz", "probe", "ask_user_question", "explain", "recall"})


class Call(Struct, omit_defaults=True, gc=False):
    """Models reuse ids and send empty ones, so `position` is what identifies a call."""

    id: str
    name: str
    position: int
    message_index: int
    # Kept only while a gated call waits for its result.
    arguments: Any = None
    status: Literal["dangling", "acked", "errored"] = "dangling"


class Reply(Struct, omit_defaults=True, gc=False):
    """The newest assistant message: the only one whose calls can still be answered."""

    calls: list[Call] = []
    at: int | None = None
    # It was aborted or it failed.
    broken: bool = False
    asks: bool = False
    # It has an acked pose or a dismissed question, so the learner moves next.
    hands_over: bool = False
    # Learner input or a dismissal marker came after it.
    overtaken: bool = False

    def call_answered_by(self, call_id: str, tool_name: str) -> Call | None:
        """The first unanswered call with this id and name, else the first with this id."""
        same_id = None
        for call in self.calls:
            if call.id == call_id and call.status == "dangling":
                if call.name == tool_name:
                    return call
                same_id = same_id or call
        return same_id

    @property
    def open_calls(self) -> list[Call]:
        """The calls that wait for a caller's result."""
        if self.broken:
            return []
        return [c for c in self.calls if c.status == "dangling" and c.name not in GATED_TOOLS]

    @property
    def waiting_calls(self) -> list[Call]:
        """The open calls that wait for a person, and so are no damage."""
        return [call for call in self.open_calls if call.name in QUESTION_TOOLS]

    @property
    def pending_question(self) -> bool:
        return self.asks and any(call.name in QUESTION_TOOLS for call in self.open_calls)

"""Messages: typed, as the log holds them, and as events. Each way loses nothing."""

from collections.abc import Iterable
from typing import Any

from msgspec import Struct

from .errors import TooLarge
from .events import (
    ApprovalMarked,
    CompactionMarked,
    DismissalMarked,
    Event,
    LearnerWrote,
    MessageEvent,
    MessageNoted,
    ModelReplied,
    NextMarked,
    PicksMarked,
    RecoveryMarked,
    RetractionMarked,
    ThinkingMarked,
    ToolAcked,
    ToolCalled,
    ToolErrored,
)
from .limits import MAX_CALLS_PER_MESSAGE
from .parts import Part, ToolCall, parts_of, result_of, words_in
from .values import JsonObject, as_list, as_object, as_text

USER = "user"
ASSISTANT = "assistant"
TOOL = "toolResult"
SYSTEM = "system"
# The stop reason of a reply that its model will go on with when it is sent back.
PAUSED = "paused"

# The learner's work on a problem. Only the public names call it thinking.
WORKING = "practice-thinking"
NEXT = "practice-next"
DISMISSAL = "problem-dismissed"
PICKS = "graph-context"
COMPACTION = "compaction"
APPROVAL = "approval-awaited"
RETRACTION = "retraction"
RECOVERY = "recovery"
BRIEFING = "learner-progress"

_MARKERS: dict[str, type[MessageEvent]] = {
    WORKING: ThinkingMarked,
    NEXT: NextMarked,
    DISMISSAL: DismissalMarked,
    PICKS: PicksMarked,
    COMPACTION: CompactionMarked,
    APPROVAL: ApprovalMarked,
    RETRACTION: RetractionMarked,
    RECOVERY: RecoveryMarked,
}


class Message(Struct, frozen=True, gc=False):
    """`own` holds its other keys, such as `api`, `model`, `usage` and `stopReason`."""

    role: str
    parts: list[Part]
    own: JsonObject = {}
    # In a transcript: its place in the log, or 0 if it stands for no event.
    position: int = 0
    # In a transcript: what came before it is no longer what the model had seen.
    after_cut: bool = False

    @property
    def api(self) -> str:
        return as_text(self.own.get("api"))

    @property
    def model(self) -> str:
        return as_text(self.own.get("model"))

    @property
    def stop_reason(self) -> str:
        return as_text(self.own.get("stopReason"))

    @property
    def text(self) -> str:
        return words_in(self.parts)

    @property
    def calls(self) -> list[ToolCall]:
        return [part for part in self.parts if type(part) is ToolCall]

    def with_own(self, **keys: Any) -> "Message":
        return Message(self.role, self.parts, self.own | keys, self.position, self.after_cut)

    def as_json(self) -> JsonObject:
        """Not for a message that holds results: each of those is stored as its own `block`."""
        if self.role != ASSISTANT and type(self.own.get("content")) is str:
            return {**self.own, "role": self.role}
        return {**self.own, "role": self.role, "content": [part.block for part in self.parts]}


def message_of(stored: JsonObject) -> Message:
    role = stored["role"]
    parts = [result_of(stored)] if role == TOOL else parts_of(stored.get("content"))
    return Message(role, [*parts], stored)


def events_of(message: JsonObject, chat_id: str, version: int) -> list[Event]:
    """The events that record one message, numbered from `version`."""
    role = message["role"]
    if role == ASSISTANT:
        return _reply_events(message, chat_id, version)
    if role == USER:
        event_type = LearnerWrote
    elif role == TOOL:
        event_type = ToolErrored if message.get("isError") else ToolAcked
    elif role == "custom":
        event_type = _MARKERS.get(as_text(message.get("customType")), MessageNoted)
    else:
        event_type = MessageNoted
    return [event_type(chat_id, version, message)]


def _reply_events(message: JsonObject, chat_id: str, version: int) -> list[Event]:
    calls: list[Event] = []
    other_blocks: list[Any] = []
    for index, block in enumerate(as_list(message.get("content"))):
        if as_object(block).get("type") == "toolCall":
            position = version + 1 + len(calls)
            calls.append(ToolCalled(chat_id, position, {"index": index, "call": block}))
        else:
            other_blocks.append(block)
    if len(calls) > MAX_CALLS_PER_MESSAGE:
        raise TooLarge(f"a message has {len(calls)} calls; the limit is {MAX_CALLS_PER_MESSAGE}")
    reply = {**message, "content": other_blocks} if calls else message
    return [ModelReplied(chat_id, version, reply), *calls]


def messages_of(events: Iterable[Event]) -> list[JsonObject]:
    """The messages that `events_of` was given."""
    messages: list[JsonObject] = []
    for event in events:
        if isinstance(event, MessageEvent):
            messages.append(event.data)
        elif type(event) is ToolCalled:
            content = list(messages[-1]["content"])
            content.insert(event.data["index"], event.data["call"])
            messages[-1] = {**messages[-1], "content": content}
    return messages


def retracted_count(retraction: JsonObject) -> int:
    count = as_object(retraction.get("details")).get("messages")
    return count if type(count) is int and 0 < count < 2**31 else 0


def marker(custom_type: str, content: Any, details: Any, *, display: bool) -> JsonObject:
    return {
        "role": "custom",
        "customType": custom_type,
        "content": content,
        "display": display,
        "details": details,
    }

"""Events to repaired messages. They settle at the next reply, or when every call has its result.

A writer can rely on this:

- A reply with calls is followed at once by one `TOOL` message, with a result for each, in order.
- No user or assistant message is empty, no text is blank and no reply ends on thinking.
- A call has a unique id and a name that providers take, and its arguments are an object.
- An errored result has content; a clean one may have none.
- An inline image decodes, and is within the writer's limits.
- Roles need not alternate, and the first message need not be the user's.
"""

from collections.abc import Iterable

from ...domain import events as e
from ...domain import wording
from ...domain.chat import BRIEFINGS_ERASED, Chat
from ...domain.messages import ASSISTANT, BRIEFING, TOOL, USER, Message, retracted_count
from ...domain.parts import (
    Media,
    Part,
    Thinking,
    ToolCall,
    ToolResult,
    call_of,
    parts_of,
    text,
    words_in,
)
from ...domain.values import as_object, as_text
from .cuts import RECALLED, Compaction
from .repair import noted_in, said_in, usable, usable_call
from .words import as_words


class TranscriptFold:
    def __init__(self, chat_id: str) -> None:
        self.chat = Chat(chat_id)
        # Each has one text, and the role `system` or `developer`.
        self.system: list[Message] = []
        self.settled: list[Message] = []
        self.compaction: Compaction | None = None
        # How often settled messages have been taken back.
        self.retractions = 0
        self.has_media = False
        self.picks = ""
        # If it was given only an excerpt of the log: the position from which nothing is missing.
        self.whole_from = 0
        self._reply: e.Event | None = None
        # By the call's position: its index in the reply and the call; its result.
        self._calls: dict[int, tuple[int, ToolCall]] = {}
        self._results: dict[int, e.Event] = {}
        self._after_reply: list[Message] = []
        self._used_ids: set[str] = set()
        # Every message's position and id.
        self._messages: list[tuple[int, object]] = []
        self._reply_of_call: dict[int, int] = {}

    @property
    def pose(self) -> int | None:
        """The position of the reply that posed the active problem."""
        active = self.chat.slot.active
        return self._reply_of_call[active.position] if active else None

    def extend(self, events: Iterable[e.Event]) -> None:
        apply, note_message = self.chat.apply, self._messages.append
        for event in events:
            kind, position = type(event), event.originator_version
            effect = apply(event)
            if kind is e.ToolCalled:
                self._called(event)
                continue
            if kind is e.ModelReplied:
                self._settle()
                self._reply = event
            elif kind in e.INPUT_TYPES:
                self._after_reply.append(
                    Message(USER, self._seen(_input(event)), event.data, position)
                )
            elif effect.call:
                self._results[effect.call.position] = event
                if len(self._results) == len(self._calls):
                    self._settle()
            elif kind is e.CompactionMarked:
                self._compacted(event)
            elif kind is e.MessageNoted or kind is e.PicksMarked:
                self._noted(event)
            elif kind is e.RetractionMarked:
                self._retracted(retracted_count(event.data))
            elif kind is e.ChatChanged and BRIEFINGS_ERASED in event.data:
                self.settled = _unbriefed(self.settled)
                self._after_reply = _unbriefed(self._after_reply)
                self.retractions += 1
            if kind in e.MESSAGE_TYPES:
                note_message((position, event.data.get("id")))

    def _settle(self) -> None:
        self.settled += self.unsettled()
        self._reply, self._after_reply = None, []
        if self._calls:
            self._calls, self._results = {}, {}

    def unsettled(self) -> list[Message]:
        """The newest reply with its results, unless it has settled, and what has come since."""
        reply = self._reply
        if reply is None:
            return self._after_reply
        stop_reason = reply.data.get("stopReason")
        parts = parts_of(reply.data.get("content"))
        results: list[Part] = []
        newest = left_out = 0
        for position, (index, call) in self._calls.items():
            event = self._results.get(position)
            if event is None and stop_reason in ("error", "aborted"):
                left_out += 1
                continue
            parts.insert(index - left_out, call)
            results.append(result := _result(call, event))
            self._seen(result.parts)
            newest = max(newest, result.position)
        parts = usable(
            [p for p in parts if type(p) is ToolCall] if stop_reason == "error" else parts
        )
        while parts and type(parts[-1]) is Thinking:
            parts.pop()
        if not parts:
            return self._after_reply
        message = Message(ASSISTANT, self._seen(parts), reply.data, reply.originator_version)
        if results:
            return [message, Message(TOOL, results, {}, newest), *self._after_reply]
        return [message, *self._after_reply]

    def _seen(self, parts: list[Part]) -> list[Part]:
        for part in parts:
            if type(part) is Media:
                self.has_media = True
        return parts

    def _called(self, event: e.Event) -> None:
        if self._reply:
            position = event.originator_version
            call = usable_call(call_of(event.data["call"]), position, self._used_ids)
            self._calls[position] = (event.data["index"], call)
            self._reply_of_call[position] = self._reply.originator_version

    def _noted(self, event: e.Event) -> None:
        message = event.data
        is_kept_back = message.get("customType") == "plan-block" or message.get(
            "excludeFromContext"
        )
        if is_kept_back or not (parts := self._seen(noted_in(message))):
            return
        if type(event) is e.PicksMarked:
            self.picks = words_in(parts)
        leads = not (self._reply or self._after_reply or self.settled or self.chat.last_retraction)
        if leads and message["role"] in ("system", "developer"):
            self.system.append(Message(message["role"], [text("\n\n".join(map(as_words, parts)))]))
        else:
            self._after_reply.append(Message(USER, parts, message, event.originator_version))

    def _retracted(self, count: int) -> None:
        if not (count and self._messages):
            return
        first = max(self._messages[max(len(self._messages) - count, 0)][0], self.whole_from)
        self._after_reply = [message for message in self._after_reply if message.position < first]
        if self._reply and self._reply.originator_version >= first:
            self._reply, self._calls, self._results = None, {}, {}
        settled, end = self.settled, len(self.settled)
        # Results stay or go with their reply.
        while end and settled[end - 1 - (settled[end - 1].role == TOOL)].position >= first:
            end -= 1
        if end < len(settled):
            del settled[end:]
            self.retractions += 1

    def _compacted(self, event: e.Event) -> None:
        position = event.originator_version
        named = as_text(as_object(event.data.get("details")).get("firstKeptMessageId"))
        found = (at for at, known in reversed(self._messages) if as_text(known) == named)
        first_kept = next(found, position) if named else position
        summary = self._seen(said_in(event.data)) or [text(wording.EARLIER_LEFT_OUT)]
        recalled = (self.settled[-RECALLED:] + self.unsettled())[-RECALLED:]
        self.compaction = Compaction(
            Message(USER, [*summary], event.data, position), first_kept, self.pose, recalled
        )


def opened(messages: list[Message]) -> list[Message]:
    """With a user message first."""
    if messages and messages[0].role != USER:
        return [Message(USER, [text(wording.OPENING)]), *messages]
    return messages


def _unbriefed(messages: list[Message]) -> list[Message]:
    return [message for message in messages if message.own.get("customType") != BRIEFING]


def _input(event: e.Event) -> list[Part]:
    content = event.data.get("content")
    if type(content) is str and content.strip():
        return [text(content)]
    # A marker of an old record may have the learner's words only in its details.
    words = as_object(event.data.get("details")).get("text")
    return said_in(event.data) or said_in({"content": words}) or [text(wording.BLANK_INPUT)]


def _result(call: ToolCall, event: e.Event | None) -> ToolResult:
    if event is None:
        return ToolResult(call.id, call.name, [text(wording.INTERRUPTED)], True, {})
    parts, is_error = said_in(event.data), type(event) is e.ToolErrored
    if is_error and not parts:
        parts.append(text(wording.FAILED_SILENTLY))
    return ToolResult(call.id, call.name, parts, is_error, event.data, event.originator_version)

"""The `Chat` aggregate: the rules of replay, under one law.

A call counts only through its clean ack.
"""

from collections.abc import Callable
from typing import Any, Literal

from msgspec import Struct, field
from msgspec.structs import replace

from . import events as e
from .arguments import as_meant
from .calls import CONCLUDE, GATED_TOOLS, PROBLEM, QUESTION_TOOLS, Call, Reply
from .lease import FREE, Lease
from .messages import events_of
from .parts import call_of
from .slot import Problem, Slot
from .values import JsonObject, as_list, as_millis, as_object, as_text

# Raise this when a change to the folds alters a stored row: older rows are then refolded.
RULES_VERSION = 1

PRACTICE = "practice"
TEACH = "teach"
Phase = Literal["probe", "plan", "teach"]


class Effect(Struct, frozen=True, gc=False):
    """What an event did, so that no projection has to pair results or move the slot again."""

    # The call that it made or answered. A result without one is stray.
    call: Call | None = None
    problems: tuple[Problem, ...] = ()


NO_EFFECT = Effect()


class Chat(Struct, omit_defaults=True):
    """All that a command needs to decide. It holds no history, so it stays small."""

    id: str
    version: int = 0
    kind: str = ""
    title: str = ""
    learner: str | None = None
    coverage: float | None = None
    erased: bool = False
    created_at: int = 0
    updated_at: int = 0
    message_count: int = 0
    slot: Slot = field(default_factory=Slot)
    reply: Reply = field(default_factory=Reply)
    needs_continuation: bool = False
    # Followed in chats of every kind, because a grown record can change the kind.
    phase: Phase = "probe"
    # From a pick's name or id to its id.
    pick_ids: dict[str, str] = {}
    calls_made: int = 0
    calls_acked: int = 0
    calls_errored: int = 0
    stray_results: int = 0

    # The rest belongs to the command under way, and is no part of a snapshot.
    now: int = 0
    lease: Lease = FREE
    pending_events: list[e.Event] = []
    changed_problems: dict[int, Problem] = {}
    # The repository's own notes on how it was loaded.
    stored: Any = None

    def admit(self, turn_id: str | None) -> None:
        self.lease.admit(turn_id, self.id, self.now)
        if turn_id is None:
            # Its holder's clock may lag, so an expired lease is also taken away.
            self.lease = FREE

    def add_fact(self, event_type: type[e.Event], data: JsonObject) -> None:
        self._trigger(event_type(self.id, self.version + 1, {**data, "timestamp": self.now}))

    def add_message(self, message: JsonObject) -> None:
        version = self.version + 1
        # The time keeps the id apart from those of imported messages.
        stamped = {**message, "id": f"{self.now:x}-{version}", "timestamp": self.now}
        for event in events_of(stamped, self.id, version):
            self._trigger(event)

    def _trigger(self, event: e.Event) -> None:
        """Applied at once, so that every decision sees the ones before it."""
        self.pending_events.append(event)
        for problem in self.apply(event).problems:
            self.changed_problems[problem.position] = problem

    def collect_events(self) -> list[e.Event]:
        events, self.pending_events, self.changed_problems = self.pending_events, [], {}
        return events

    def snapshot(self) -> "Chat":
        return replace(self, now=0, lease=FREE, pending_events=[], changed_problems={}, stored=None)

    def restore(self, snapshot: "Chat") -> None:
        for name in _FOLDED:
            setattr(self, name, getattr(snapshot, name))

    def apply(self, event: e.Event) -> Effect:
        self.version = event.originator_version
        event_type = type(event)
        at = as_millis(event.data.get("timestamp"))
        if at is not None:
            self.updated_at = at
        if event_type in e.MESSAGE_TYPES:
            self.message_count += 1
        return _RULES[event_type](self, event, at)


_FOLDED = Chat.__struct_fields__[: Chat.__struct_fields__.index("now")]


def _started(chat: Chat, event: e.Event, at: int | None) -> Effect:
    chat.created_at = at or 0
    return _changed(chat, event, at)


def _changed(chat: Chat, event: e.Event, at: int | None) -> Effect:
    for name in ("kind", "title", "learner", "coverage"):
        if name in event.data:
            setattr(chat, name, event.data[name])
    return NO_EFFECT


def _erased(chat: Chat, event: e.Event, at: int | None) -> Effect:
    chat.restore(Chat(chat.id, chat.version, erased=True, updated_at=chat.updated_at))
    return NO_EFFECT


def _learner_spoke(chat: Chat, event: e.Event, at: int | None) -> Effect:
    chat.needs_continuation = chat.reply.overtaken = True
    return NO_EFFECT


def _learner_worked(chat: Chat, event: e.Event, at: int | None) -> Effect:
    _learner_spoke(chat, event, at)
    problem, details = chat.slot.active, as_object(event.data.get("details"))
    if problem is None or as_text(details.get("problemCallId", problem.call_id)) != problem.call_id:
        return NO_EFFECT
    problem.submissions += 1
    problem.commits += details.get("commit") is True
    return Effect(None, (problem,))


def _learner_dismissed(chat: Chat, event: e.Event, at: int | None) -> Effect:
    chat.needs_continuation, chat.reply.overtaken = False, True
    return Effect(None, chat.slot.dismiss(event.originator_version, at))


def _model_replied(chat: Chat, event: e.Event, at: int | None) -> Effect:
    stop_reason = event.data.get("stopReason")
    chat.reply = Reply([], at, stop_reason in ("error", "aborted"))
    chat.slot.displaced.clear()
    if stop_reason != "error":
        chat.needs_continuation = False
    return NO_EFFECT


def _tool_called(chat: Chat, event: e.Event, at: int | None) -> Effect:
    made, reply = call_of(event.data["call"]), chat.reply
    name = made.name
    call = Call(made.id, name, event.originator_version, chat.message_count - 1)
    reply.calls.append(call)
    chat.calls_made += 1
    if name in GATED_TOOLS:
        call.arguments = made.arguments
    elif name in QUESTION_TOOLS:
        reply.asks = True
        if chat.phase == "plan" and _teaches_a_node(name, made.arguments):
            chat.phase = "teach"
    if not reply.broken:
        chat.needs_continuation = not reply.asks
    return Effect(call)


def _teaches_a_node(tool: str, arguments: Any) -> bool:
    return tool in ("quiz", "explain") and as_meant(arguments).get("nodeId") not in (None, "")


def _tool_answered(chat: Chat, event: e.Event, at: int | None) -> Effect:
    result, reply = event.data, chat.reply
    call = reply.call_answered_by(
        as_text(result.get("toolCallId")), as_text(result.get("toolName"))
    )
    if call is None:
        chat.stray_results += 1
        return NO_EFFECT
    if type(event) is e.ToolAcked:
        call.status = "acked"
        chat.calls_acked += 1
        problems = _count_acked_call(chat, call, result.get("details"))
    else:
        call.status = "errored"
        chat.calls_errored += 1
        problems = ()
    call.arguments = None
    if call.name in QUESTION_TOOLS and as_object(result.get("details")).get("dismissed") is True:
        reply.hands_over = True
    if not reply.overtaken:
        chat.needs_continuation = not (
            reply.hands_over or chat.slot.pending_dismissal is not None or reply.pending_question
        )
    return Effect(call, problems)


def _count_acked_call(chat: Chat, call: Call, details: Any) -> tuple[Problem, ...]:
    if call.name == PROBLEM:
        chat.reply.hands_over = True
        return chat.slot.pose(Problem.posed_by(call, chat.pick_ids, chat.reply.at))
    if call.name == CONCLUDE:
        return chat.slot.conclude(call, chat.reply.at)
    probed = call.name == "probe_done" and as_object(details).get("ok") is not False
    if probed and chat.phase == "probe":
        chat.phase = "plan"
    return ()


def _picked(chat: Chat, event: e.Event, at: int | None) -> Effect:
    for pick in map(as_object, as_list(as_object(event.data.get("details")).get("propositions"))):
        if pick_id := as_text(pick.get("id")):
            # An id wins over another pick's name.
            chat.pick_ids[pick_id] = pick_id
            chat.pick_ids.setdefault(as_text(pick.get("name")), pick_id)
    return NO_EFFECT


def _unchanged(chat: Chat, event: e.Event, at: int | None) -> Effect:
    return NO_EFFECT


_RULES: dict[type[e.Event], Callable[[Chat, e.Event, int | None], Effect]] = {
    e.ChatStarted: _started,
    e.ChatChanged: _changed,
    e.RecordImported: _unchanged,
    e.ChatErased: _erased,
    e.LearnerWrote: _learner_spoke,
    e.ThinkingMarked: _learner_worked,
    e.NextMarked: _learner_spoke,
    e.ModelReplied: _model_replied,
    e.ToolCalled: _tool_called,
    e.ToolAcked: _tool_answered,
    e.ToolErrored: _tool_answered,
    e.DismissalMarked: _learner_dismissed,
    e.PicksMarked: _picked,
    e.CompactionMarked: _unchanged,
    e.MessageNoted: _unchanged,
}

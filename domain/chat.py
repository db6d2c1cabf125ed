"""The `Chat` aggregate: the rules of replay, under one law.

A call counts only through its clean ack.
"""

from collections.abc import Callable
from typing import Any, Literal

from msgspec import Struct, field
from msgspec.structs import replace

from . import events as e
from .arguments import as_meant
from .calls import SKIPS, Call, Reply
from .declarations import roles_in
from .lease import FREE, Lease
from .messages import PAUSED, events_of, retracted_count
from .parts import AWAITS_APPROVAL
from .recovery import NOTHING_REFUSED, Recovery
from .roles import NO_QUESTIONS, OWN_PROBLEM, RECORD_ROLES, Roles
from .slot import Problem, Slot
from .values import JsonObject, as_list, as_millis, as_object, as_text

# Raise this when a change to the folds alters a stored row: older rows are then refolded.
RULES_VERSION = 2

PRACTICE = "practice"
TEACH = "teach"
# The key of a `ChatChanged` which says that erasure has emptied the briefings before it.
BRIEFINGS_ERASED = "briefingsErased"
Phase = Literal["probe", "plan", "teach"]


class Effect(Struct, frozen=True, gc=False):
    """What an event did, so that no projection has to pair results or move the slot again."""

    # The call that it made or answered. A result without one is stray.
    call: Call | None = None
    problems: tuple[Problem, ...] = ()


NO_EFFECT = Effect()


class Chat(Struct, omit_defaults=True, gc=False):
    """All that a command needs to decide. It holds no history, so it stays small."""

    id: str
    version: int = 0
    kind: str = ""
    title: str = ""
    learner: str | None = None
    coverage: float | None = None
    # The file and line that it was imported from.
    source: str | None = None
    # Fixed at its start, and kept through erasure.
    tenant: str | None = None
    metadata: JsonObject | None = None
    # None for a chat of the first format, whose roles follow its kind.
    declared_roles: Roles | None = None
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
    # Those that were taken back without a result.
    calls_retracted: int = 0
    stray_results: int = 0
    # How many messages its newest import left it with.
    imported_messages: int = -1
    # The learner's newest input, by its message's index.
    input_index: int = -1
    input_kind: Literal["", "text", "marker", "answer"] = ""
    # The newest message that no retraction may cross, and what it was.
    fixed_index: int = -1
    fixed_by: str = ""
    last_retraction: int = 0
    # The places of the newest reply that did not fail, of the newest compaction, and of the pose
    # that was active then.
    answered_at: int = 0
    compacted_at: int = 0
    compacted_pose: int = 0
    recovery: Recovery = NOTHING_REFUSED

    # The rest belongs to the command under way, and is no part of a snapshot.
    now: int = 0
    lease: Lease = FREE
    pending_events: list[e.Event] = []
    changed_problems: dict[int, Problem] = {}
    # The repository's own notes on how it was loaded.
    stored: Any = None

    @property
    def roles(self) -> Roles:
        if self.declared_roles is not None:
            return self.declared_roles
        return RECORD_ROLES if self.kind in (TEACH, PRACTICE) else NO_QUESTIONS

    @property
    def ends_on_input(self) -> bool:
        return self.input_kind in ("text", "marker") and self.input_index == self.message_count - 1

    def admit(self, turn_id: str | None) -> None:
        self.lease.admit(turn_id, self.id, self.now)
        if turn_id is None:
            # Its holder's clock may lag, so an expired lease is also taken away.
            self.lease = FREE

    def add_fact(self, event_type: type[e.Event], data: JsonObject) -> None:
        self._trigger(event_type(self.id, self.version + 1, {**data, "timestamp": self.now}))

    def withdraw_briefings(self) -> None:
        """It is no activity in the chat, so the chat's time stays."""
        data = {BRIEFINGS_ERASED: True, "timestamp": self.updated_at}
        self._trigger(e.ChatChanged(self.id, self.version + 1, data))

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
        event_type, at = type(event), None
        if "timestamp" in event.data and (at := as_millis(event.data["timestamp"])):
            self.updated_at = at
        if event_type in e.MESSAGE_TYPES:
            self.message_count += 1
        return _RULES[event_type](self, event, at)


_FOLDED = Chat.__struct_fields__[: Chat.__struct_fields__.index("now")]


def _started(chat: Chat, event: e.Event, at: int | None) -> Effect:
    chat.created_at, chat.source = at or 0, event.data.get("source")
    chat.tenant = event.data.get("tenant")
    if "toolRoles" in event.data:
        chat.declared_roles = roles_in(event.data["toolRoles"])
    return _changed(chat, event, at)


def _changed(chat: Chat, event: e.Event, at: int | None) -> Effect:
    for name in ("kind", "title", "learner", "coverage", "metadata"):
        if name in event.data:
            setattr(chat, name, event.data[name])
    if BRIEFINGS_ERASED in event.data:
        # Thinking was signed for a history that held them.
        chat.recovery = replace(chat.recovery, unsigned_before=event.originator_version)
    return NO_EFFECT


def _imported(chat: Chat, event: e.Event, at: int | None) -> Effect:
    chat.imported_messages = chat.message_count
    return NO_EFFECT


def _erased(chat: Chat, event: e.Event, at: int | None) -> Effect:
    chat.restore(Chat(chat.id, chat.version, erased=True, updated_at=chat.updated_at))
    chat.tenant = event.data.get("tenant")
    return NO_EFFECT


def _learner_spoke(chat: Chat, event: e.Event, at: int | None) -> Effect:
    chat.needs_continuation = chat.reply.overtaken = True
    chat.input_index = chat.message_count - 1
    chat.input_kind = "text" if type(event) is e.LearnerWrote else "marker"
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
    if chat.slot.active:
        _fix(chat, "a dismissal")
    return Effect(None, chat.slot.dismiss(event.originator_version, at))


def _model_replied(chat: Chat, event: e.Event, at: int | None) -> Effect:
    stop_reason = event.data.get("stopReason")
    chat.reply = Reply([], at, stop_reason in ("error", "aborted"), chat.message_count - 1)
    if chat.slot.displaced:
        chat.slot.displaced = []
    if stop_reason == "error":
        chat.reply.failed = True
    else:
        chat.needs_continuation = stop_reason == PAUSED
        chat.answered_at = event.originator_version
        if chat.recovery.max_tokens:
            model = as_text(event.data.get("model"))
            chat.recovery = chat.recovery.answered_by(model, chat.answered_at)
    return NO_EFFECT


def _tool_called(chat: Chat, event: e.Event, at: int | None) -> Effect:
    block, reply = event.data["call"], chat.reply
    call_id, name = as_text(block.get("id")), as_text(block.get("name"))
    role, kind = chat.roles.of(name)
    call = Call(call_id, name, event.originator_version, chat.message_count - 1, role)
    reply.calls.append(call)
    chat.calls_made += 1
    if role == "asks":
        reply.asks, call.awaiting = True, "answer"
    elif role:
        call.is_own, call.arguments = kind is OWN_PROBLEM, block.get("arguments")
    if chat.phase == "plan" and _teaches_a_node(name, block.get("arguments")):
        chat.phase = "teach"
        _fix(chat, "a change of phase")
    if not reply.broken:
        chat.needs_continuation = not (reply.asks or reply.has_approvals)
    if AWAITS_APPROVAL in block:
        _await_approval(chat, call)
    return Effect(call)


def _teaches_a_node(tool: str, arguments: Any) -> bool:
    return tool in ("quiz", "explain") and as_meant(arguments).get("nodeId") not in (None, "")


def _tool_answered(chat: Chat, event: e.Event, at: int | None) -> Effect:
    result, reply = event.data, chat.reply
    call = reply.call_answered_by(
        as_text(result.get("toolCallId")), as_text(result.get("toolName")), result.get(SKIPS)
    )
    if call is None:
        chat.stray_results += 1
        return NO_EFFECT
    if type(event) is e.ToolAcked:
        call.status = "acked"
        chat.calls_acked += 1
        problems = _count_acked_call(chat, call, result)
    else:
        call.status = "errored"
        chat.calls_errored += 1
        problems = ()
    if call.awaiting == "approval":
        _fix(chat, "an approval")
    call.arguments = None
    if call.role == "asks" and as_object(result.get("details")).get("dismissed") is True:
        reply.hands_over = True
    if not reply.overtaken:
        chat.needs_continuation = not (
            reply.hands_over or chat.slot.pending_dismissal is not None or reply.waits
        )
    return Effect(call, problems)


def _count_acked_call(chat: Chat, call: Call, result: JsonObject) -> tuple[Problem, ...]:
    if call.role == "asks":
        chat.input_index, chat.input_kind = chat.message_count - 1, "answer"
        _fix(chat, "an answer")
    elif call.role:
        _fix(chat, "a move of the slot")
        kind = OWN_PROBLEM if call.is_own else chat.roles.of(call.name)[1]
        if call.role == "closes":
            return chat.slot.conclude(call, kind, chat.reply.at)
        chat.reply.hands_over = True
        return chat.slot.pose(Problem.posed_by(call, kind, chat.pick_ids, chat.reply.at))
    probed = call.name == "probe_done" and as_object(result.get("details")).get("ok") is not False
    if probed and chat.phase == "probe":
        chat.phase = "plan"
        _fix(chat, "a change of phase")
    return ()


def _approval_awaited(chat: Chat, event: e.Event, at: int | None) -> Effect:
    index, calls = as_object(event.data.get("details")).get("callIndex"), chat.reply.calls
    if type(index) is int and 0 <= index < len(calls):
        _await_approval(chat, calls[index])
    return NO_EFFECT


def _await_approval(chat: Chat, call: Call) -> None:
    if call.status == "dangling" and not (call.is_own or chat.reply.broken):
        call.awaiting, chat.reply.has_approvals = "approval", True
        chat.needs_continuation &= chat.reply.overtaken
        _fix(chat, "an approval")


def _retracted(chat: Chat, event: e.Event, at: int | None) -> Effect:
    if count := retracted_count(event.data):
        index = chat.reply.message_index
        if index is not None and index >= chat.message_count - 1 - count:
            for call in chat.reply.calls:
                call.is_retracted = True
                chat.calls_retracted += call.status == "dangling"
            chat.reply = Reply([])
        chat.needs_continuation, chat.last_retraction = True, event.originator_version
    return NO_EFFECT


def _compacted(chat: Chat, event: e.Event, at: int | None) -> Effect:
    chat.compacted_at = event.originator_version
    chat.compacted_pose = chat.slot.active.position if chat.slot.active else 0
    _fix(chat, "a compaction")
    return NO_EFFECT


def _recovered(chat: Chat, event: e.Event, at: int | None) -> Effect:
    details = as_object(event.data.get("details"))
    chat.recovery = chat.recovery.after(details, event.originator_version, chat.answered_at)
    return NO_EFFECT


def _fix(chat: Chat, cause: str) -> None:
    chat.fixed_index, chat.fixed_by = chat.message_count - 1, cause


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
    e.RecordImported: _imported,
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
    e.CompactionMarked: _compacted,
    e.ApprovalMarked: _approval_awaited,
    e.RetractionMarked: _retracted,
    e.RecoveryMarked: _recovered,
    e.MessageNoted: _unchanged,
}

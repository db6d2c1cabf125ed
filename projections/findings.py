"""What replay healed: where a reading that ignores results goes wrong, and other damage."""

import re
from typing import Any, Literal, get_args

from msgspec.structs import replace

from ..domain.calls import Call
from ..domain.chat import Chat, Effect
from ..domain.events import (
    INPUT_TYPES,
    DismissalMarked,
    Event,
    ToolAcked,
    ToolCalled,
    ToolErrored,
)
from ..domain.parts import Media, part_of
from ..domain.photos import PHOTOS
from ..domain.slot import Problem
from ..domain.values import as_text, text_of
from .active_problem import ActiveProblem, shown_of
from .model import ReadModel
from .pictures import decodes

FindingKind = Literal[
    "phantom_problem",
    "false_conclusion",
    "frozen_gate",
    "dangling_call",
    "stray_result",
    "reused_call_id",
    "unanswered_input",
    "bad_media",
]
FINDING_KINDS: tuple[FindingKind, ...] = get_args(FindingKind)

_ALREADY_ACTIVE = re.compile(r"already\s+(an\s+)?active", re.IGNORECASE)


class Finding(ReadModel):
    kind: FindingKind
    message_index: int
    position: int
    text: str


class FindingsFold:
    """Watches a chat's replay. Call `observe` after the chat has applied each event."""

    def __init__(self, chat: Chat) -> None:
        self._chat = chat
        self._calls: list[Call] = []
        # Position, message index and call id.
        self._strays: list[tuple[int, int, str]] = []
        self._bad_media: list[Finding] = []
        self._last_input = (0, -1)
        # The last call or marker that a result-blind reader takes for a move.
        self._blind_move = (0, 0)
        self._blind_pose: tuple[Call, Any] | None = None
        # Poses refused as already active, each with its reply's calls and the slot before them.
        self._refused_poses: list[tuple[Call, list[Call], bool]] = []
        self._active_before_reply = False

    def observe(self, event: Event, effect: Effect) -> None:
        chat, call, kind = self._chat, effect.call, type(event)
        if kind is ToolCalled and call:
            self._calls.append(call)
            if call.role in ("opens", "closes"):
                self._active_before_reply = chat.slot.active is not None
                self._blind_move = (call.position, call.message_index)
                self._blind_pose = (call, call.arguments) if call.role == "opens" else None
            return
        blocks: Any = event.data.get("content")
        if blocks.__class__ is list:
            for block in blocks:
                if block.__class__ is dict and block.get("type") != "text":
                    self._note_media(event, block)
        if call:
            is_refused_pose = kind is ToolErrored and call.role == "opens"
            if is_refused_pose and _ALREADY_ACTIVE.search(text_of(blocks)):
                self._refused_poses.append((call, chat.reply.calls, self._active_before_reply))
        elif kind in INPUT_TYPES:
            self._last_input = (chat.version, chat.message_count - 1)
        elif kind is ToolAcked or kind is ToolErrored:
            call_id = as_text(event.data.get("toolCallId"))
            self._strays.append((chat.version, chat.message_count - 1, call_id))
        elif kind is DismissalMarked:
            self._blind_move, self._blind_pose = (chat.version, chat.message_count - 1), None

    def _note_media(self, event: Event, block: Any) -> None:
        part, chat = part_of(block), self._chat
        # A learner's photos were decoded on their way in.
        if PHOTOS in event.data or type(part) is not Media:
            return
        if part.is_image and part.data and not decodes(part.data):
            text = "An image does not decode as a type that providers take, so it becomes a note."
            self._bad_media.append(
                _finding("bad_media", chat.version, chat.message_count - 1, text)
            )

    def result_blind_problem(self) -> ActiveProblem | None:
        """The problem that a screen shows if it reads calls and ignores their results."""
        if self._blind_pose is None:
            return None
        call, arguments = self._blind_pose
        kind = self._chat.roles.of(call.name)[1]
        problem = Problem.posed_by(replace(call, arguments=arguments), kind, {}, None)
        return ActiveProblem.of(shown_of(problem))

    def findings(self) -> list[Finding]:
        found = [*self._about_the_slot(), *self._about_calls(), *self._bad_media]
        for position, index, call_id in self._strays:
            text = f"The result for {call_id!r} answers no waiting call, so it counts for nothing."
            found.append(_finding("stray_result", position, index, text))
        position, index = self._last_input
        if position and index == self._chat.message_count - 1:
            text = "The chat ends on the learner's input, so the model owes a reply."
            found.append(_finding("unanswered_input", position, index, text))
        return sorted(found, key=lambda finding: finding.position)

    def _about_the_slot(self) -> list[Finding]:
        found = [
            _about(call, "frozen_gate", "was refused as already active while the slot was free.")
            for call, calls, was_active in self._refused_poses
            if not _was_active_at(call, calls, was_active_before=was_active)
        ]
        active = self._chat.slot.active
        pose = self._blind_pose and self._blind_pose[0]
        if pose and pose.status != "acked" and pose not in self._chat.reply.waiting_calls:
            fate = "was refused" if pose.status == "errored" else "got no result"
            text = f"{fate}, yet a result-blind reading shows it as the active problem."
            found.append(_about(pose, "phantom_problem", text))
        elif active and not self._blind_pose:
            text = f"A result-blind reading shows no problem, yet {active.call_id!r} is active."
            found.append(_finding("false_conclusion", *self._blind_move, text))
        return found

    def _about_calls(self) -> list[Finding]:
        pending = {c.position for c in self._chat.reply.waiting_calls}
        seen_ids: set[str] = set()
        found: list[Finding] = []
        for call in self._calls:
            if call.status == "dangling" and not (call.position in pending or call.is_retracted):
                found.append(_about(call, "dangling_call", "has no result."))
            if call.id in seen_ids:
                found.append(_about(call, "reused_call_id", "has the id of an earlier call."))
            seen_ids.add(call.id)
        return found


def _was_active_at(pose: Call, calls: list[Call], *, was_active_before: bool) -> bool:
    """The slot at the pose's own place, in whatever order its reply's results arrived."""
    for call in reversed(calls):
        if (
            call.position < pose.position
            and call.status == "acked"
            and call.role in ("opens", "closes")
        ):
            return call.role == "opens"
    return was_active_before


def _about(call: Call, kind: FindingKind, predicate: str) -> Finding:
    text = f"The {call.name} call {call.id!r} {predicate}"
    return _finding(kind, call.position, call.message_index, text)


def _finding(kind: FindingKind, position: int, message_index: int, text: str) -> Finding:
    return Finding(kind=kind, message_index=message_index, position=position, text=text)

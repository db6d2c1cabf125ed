"""What opening a chat does about a reply that the model still owes."""

from collections.abc import Iterable
from dataclasses import dataclass

from ..domain.events import ChatChanged, CompactionMarked, Event, RecordImported
from ..domain.values import as_object, as_text
from .summary import ChatState

# How far back to look, past housekeeping, for the event that left a reply owed.
NEWEST_EVENTS = 20
_HOUSEKEEPING = (ChatChanged, CompactionMarked)


@dataclass(frozen=True, slots=True)
class Resumption:
    is_owed: bool = False
    # The kind of failure that the built-in tutor recorded, if any.
    failure: str = ""
    # The turn goes on unasked.
    resumes: bool = False


def is_owed(state: ChatState) -> bool:
    return state.needs_continuation and not state.turn_running


def resumption_of(
    state: ChatState, newest_first: Iterable[Event], viewer: str | None
) -> Resumption:
    """`viewer` is the learner who opens the chat, or None for the service."""
    if not is_owed(state):
        return Resumption()
    newest = next((event for event in newest_first if type(event) not in _HOUSEKEEPING), None)
    if newest is None or type(newest) is RecordImported:
        return Resumption(is_owed=True)
    failure = as_text(as_object(newest.data.get("failure")).get("kind")).lower()
    # A provider that failed would fail again on every reload.
    was_cut_off = newest.data.get("stopReason") != "error" or failure == "interrupted"
    # An operator who looks into a learner's chat must not set its tutor going.
    return Resumption(True, failure, resumes=was_cut_off and viewer == state.learner)

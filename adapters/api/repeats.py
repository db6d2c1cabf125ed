"""What became of a turn whose idempotency key comes again."""

from ...domain import events as e
from ...domain.calls import QUESTION_TOOLS
from ...domain.values import as_text
from ..store.application import ChatApplication

_EVENTS_AT_ONCE = 20
_MOVES_ON = (e.LearnerWrote, e.ThinkingMarked, e.NextMarked, e.DismissalMarked, e.RecordImported)


def was_cut_off(app: ChatApplication, chat_id: str, version: int) -> bool:
    """For a chat that owes a reply: is it still that of the turn which began at `version`?"""
    while events := list(app.chat_events.get(chat_id, gt=version, limit=_EVENTS_AT_ONCE)):
        if any(map(_ends_a_turn, events)):
            return False
        version = events[-1].originator_version
    return True


def _ends_a_turn(event: e.Event) -> bool:
    """Only the endings after which a reply can be owed again."""
    if type(event) is e.ModelReplied:
        return event.data.get("stopReason") in ("error", "aborted")
    if type(event) is e.ToolCalled:
        return as_text(event.data["call"].get("name")) in QUESTION_TOOLS
    return isinstance(event, _MOVES_ON)

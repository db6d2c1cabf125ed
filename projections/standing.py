"""Which findings still stand, and whether a chat needs attention. Neither reads any history."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Literal

from ..domain.chat import Chat
from ..domain.events import MESSAGE_TYPES, DismissalMarked, Event, LearnerInput
from .findings import Finding, FindingKind
from .model import ReadModel

FindingCounts = dict[FindingKind, int]
Attention = Literal["failed_reply", "import", "open_call"]

_HARMLESS = {"reused_call_id", "unanswered_input"}


class ChatCounts(ReadModel):
    """How many chats each filter lists. Counting stops at `up_to`, so its cost does too."""

    up_to: int
    needs_attention: int
    has_findings: int
    pending_question: int
    pending_problem: int
    findings: FindingCounts


def counts_of(findings: Iterable[Finding]) -> FindingCounts:
    counts = Counter[FindingKind](finding.kind for finding in findings)
    return {kind: counts[kind] for kind in sorted(counts)}


def still_standing(
    counts: FindingCounts, found_at: int, chat: Chat, events: Sequence[Event]
) -> FindingCounts:
    """Of findings worked out at the version `found_at`, those that the newest `events` leave."""
    if not counts or chat.version == found_at:
        return counts
    last = next((c for c in reversed(chat.reply.calls) if c.role in ("opens", "closes")), None)
    # A result-blind reading goes by the newest call or marker alone.
    has_moved = (last is not None and last.position > found_at) or any(
        type(event) is DismissalMarked and event.originator_version > found_at for event in events
    )
    went_through = last is not None and (last.status == "acked" or last in chat.reply.waiting_calls)
    unanswered = chat.calls_made - chat.calls_acked - chat.calls_errored
    # A command can put other messages between the old input and its own.
    only_inputs = all(
        isinstance(event, LearnerInput)
        for event in events
        if type(event) in MESSAGE_TYPES and event.originator_version > found_at
    )
    most: FindingCounts = {
        "phantom_problem": not (has_moved or went_through),
        "false_conclusion": not has_moved and chat.slot.active is not None,
        "dangling_call": unanswered - chat.calls_retracted - len(chat.reply.waiting_calls),
        "unanswered_input": chat.ends_on_input and only_inputs,
    }
    return {kind: left for kind, n in counts.items() if (left := min(n, int(most.get(kind, n))))}


def attention_of(chat: Chat, counts: FindingCounts) -> Attention | None:
    """As if no lease were held."""
    reply = chat.reply
    if reply.failed and not reply.overtaken:
        return "failed_reply"
    if chat.imported_messages == chat.message_count and counts.keys() - _HARMLESS:
        return "import"
    if reply.calls and not reply.overtaken and not all(c.awaiting for c in reply.open_calls):
        return "open_call"
    return None

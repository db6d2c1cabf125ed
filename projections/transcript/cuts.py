"""Where to shorten a transcript. Every cut keeps a reply and its results together."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence

from msgspec import Struct

from ...domain.messages import ASSISTANT, TOOL, USER, Message
from ...domain.parts import Thinking

# How many of the messages before a cut a writer is shown.
RECALLED = 6
# A cut that is made in steps keeps at least this share of what would fit.
_LEAST_SHARE = 0.4


class Compaction(Struct, frozen=True):
    summary: Message
    first_kept: int
    # The reply that posed the problem active at the marker. It stays after the problem closes,
    # so that the prefix does not change again.
    pose: int | None
    recalled: list[Message]

    def lies_within(self, whole_from: int) -> bool:
        """Whether the log from that position on has all that it keeps and recalls."""
        recalls = len(self.recalled) == RECALLED and whole_from <= self.recalled[0].position
        return recalls and whole_from <= self.first_kept < self.summary.position

    def kept(self, messages: list[Message]) -> list[Message]:
        kept: list[Message] = []
        for group in reversed(list(groups_from_the_end(messages))):
            first = group[0].position
            if first == self.pose or any(m.position >= self.first_kept for m in group):
                kept += map(after_a_cut, group) if first < self.summary.position else group
        return kept


def window_start(messages: list[Message], size: int, pinned: range, *, has_summary: bool) -> int:
    """The oldest index from which `size` messages hold the rest, their lead and the pinned ones.

    The newest message with its call stays even if it does not fit. Each result counts as one.
    """
    best, start, used = None, len(messages), 0
    pose = messages[pinned.start : pinned.stop]
    for group in groups_from_the_end(messages):
        start, used = start - len(group), used + _count(group)
        if best is not None and used > size:
            return best
        lead = pose if pinned.start < start else []
        if start <= has_summary + len(lead):
            # Nothing would be left out.
            return 0 if best is None or _count(messages[:start]) + used <= size else best
        needs_a_lead = has_summary or (lead or group)[0].role != USER
        if best is None or needs_a_lead + _count(lead) + used <= size:
            best = start
    return 0


def stepped_start(
    positions: Sequence[int], totals: Sequence[int], room: int, first: int = 0
) -> tuple[int, int]:
    """From which item on the rest fit in `room`, and the oldest item from which they would.

    `totals[n]` sums the sizes before item n. Of the places that fit, it takes the roundest in
    binary. That one stays put while the list grows, and does not depend on what lies before.
    Both are 0 if all fit from `first` on.
    """
    count, total = len(positions), totals[len(positions)]
    if total - totals[first] <= room:
        return 0, 0
    oldest = bisect_left(totals, total - room, 1, count)
    newest = bisect_left(totals, total - room * _LEAST_SHARE, oldest, count) - 1
    if newest <= oldest:
        return oldest, oldest
    bits = max((positions[oldest - 1] ^ positions[newest]).bit_length() - 1, 0)
    return bisect_left(positions, positions[newest] >> bits << bits, oldest, newest), oldest


def _count(messages: list[Message]) -> int:
    return sum([len(message.parts) if message.role == TOOL else 1 for message in messages])


def groups_from_the_end(messages: list[Message]) -> Iterator[list[Message]]:
    end = len(messages)
    while end:
        start = end - 2 if messages[end - 1].role == TOOL else end - 1
        yield messages[start:end]
        end = start


def after_a_cut(message: Message) -> Message:
    """Without thinking that was signed against the old prefix."""
    if message.role != ASSISTANT:
        return message
    parts = [p for p in message.parts if type(p) is not Thinking or not p.signature]
    return Message(ASSISTANT, parts, message.own, message.position, after_cut=True)

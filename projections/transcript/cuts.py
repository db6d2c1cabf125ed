"""The two ways to shorten a transcript. Both keep a reply and its results together."""

from collections.abc import Iterator

from msgspec import Struct

from ...domain import wording
from ...domain.messages import ASSISTANT, TOOL, USER, Message
from ...domain.parts import Thinking, text

# How many of the newest messages at a cut a writer is shown, whether or not they are kept.
RECALLED = 20


class Compaction(Struct, frozen=True):
    summary: Message
    first_kept: int
    # The reply that posed the problem active at the marker. It stays after the problem closes,
    # so that the prefix does not change again.
    pose: int | None
    recalled: list[Message]

    def kept(self, messages: list[Message]) -> list[Message]:
        kept: list[Message] = []
        for group in reversed(list(_groups_from_the_end(messages))):
            first = group[0].position
            if first == self.pose or any(m.position >= self.first_kept for m in group):
                kept += map(_after_a_cut, group) if first < self.summary.position else group
        return kept


def window(
    messages: list[Message], size: int, summary: Message | None, pose: int | None
) -> list[Message]:
    """The newest messages that fit in `size`, beside the summary and the reply at `pose`.

    Those two and the newest message with its call stay even if they do not fit.
    """
    if len(messages) <= size and count(messages) <= size:
        return messages
    rest = messages[1:] if summary else messages
    posing = (group for group in _groups_from_the_end(rest) if group[0].position == pose)
    pinned: list[Message] = next(posing, list[Message]()) if pose else []
    note = Message(USER, [text(wording.EARLIER_LEFT_OUT)])
    best: tuple[list[Message], int] | None = None
    start, used = len(rest), 0
    for group in _groups_from_the_end(rest):
        start, used = start - len(group), used + count(group)
        if group[0].position == pose:
            pinned = []
        if start <= len(pinned) or (best and used > size):
            # Nothing would be left out, or nothing older can fit.
            break
        opens = (pinned or group)[0].role == USER
        lead = [*([summary] if summary else [] if opens else [note]), *pinned]
        if best is None or count(lead) + used <= size:
            best = (lead, start)
    return [*map(_after_a_cut, best[0] + rest[best[1] :])] if best else messages


def count(messages: list[Message]) -> int:
    """Each result counts as one."""
    return sum([len(message.parts) if message.role == TOOL else 1 for message in messages])


def _groups_from_the_end(messages: list[Message]) -> Iterator[list[Message]]:
    end = len(messages)
    while end:
        start = end - 2 if messages[end - 1].role == TOOL else end - 1
        yield messages[start:end]
        end = start


def _after_a_cut(message: Message) -> Message:
    """Without thinking that was signed against the old prefix."""
    if message.role != ASSISTANT:
        return message
    parts = [p for p in message.parts if type(p) is not Thinking or not p.signature]
    return Message(ASSISTANT, parts, message.own, message.position, after_cut=True)

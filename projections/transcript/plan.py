"""Which messages one request holds, given its limits. The same log always gives the same plan."""

from bisect import bisect_left
from collections.abc import Callable, Iterator

from msgspec import Struct

from ...domain import wording
from ...domain.chat import Chat
from ...domain.messages import TOOL, USER, Message
from ...domain.parts import Media, Part, ToolResult, text
from ...domain.recovery import Recovery
from ..pictures import MediaLimits
from .cuts import stepped_start, window_start
from .sizes import tokens_in

_NOTE = Message(USER, [text(wording.EARLIER_LEFT_OUT)])
_SMALLEST_CAP = 32


class Limits(Struct, frozen=True):
    max_messages: int | None = None
    max_tokens: int | None = None


def budget_of(chat: Chat, limits: Limits) -> int | None:
    """The caller's, or less if a provider has refused that much."""
    return min(filter(None, (limits.max_tokens, chat.recovery.max_tokens)), default=None)


class Plan(Struct, frozen=True):
    """While it stays the same, so does the prefix."""

    # The index of the first message kept, and those before it that stay all the same.
    start: int
    pinned: range
    # The most tokens that one message may have.
    cap: int | None
    # Media is left out before this position, and so are that many files at it.
    media_from: tuple[int, int] | None
    recovery: Recovery


class Totals:
    """Running sums of the sizes that `measure` finds in each message, by position."""

    def __init__(self, measure: Callable[[Message], list[int]]) -> None:
        self._measure = measure
        self.positions: list[int] = []
        self.totals = [0]
        # How many settled messages it has measured, and how many sizes they had.
        self._settled = self._sizes = 0

    def over(self, messages: list[Message], settled: int) -> "Totals":
        del self.positions[self._sizes :], self.totals[self._sizes + 1 :]
        for index in range(self._settled, len(messages)):
            # A result may have come late, or not at all, so it goes by its reply's place.
            position = messages[index - (messages[index].role == TOOL)].position
            for size in self._measure(messages[index]):
                self.positions.append(position)
                self.totals.append(self.totals[-1] + size)
            if index < settled:
                self._settled, self._sizes = index + 1, len(self.positions)
        return self


class Planner:
    """For one list of messages that only grows, apart from its unsettled end."""

    def __init__(self, *, has_summary: bool) -> None:
        self._has_summary = has_summary
        self._tokens: dict[int, Totals] = {}
        self._media: dict[MediaLimits, Totals] = {}

    def by_count(self, messages: list[Message], size: int | None, pinned: range) -> int:
        return window_start(messages, size, pinned, has_summary=self._has_summary) if size else 0

    def by_tokens(
        self, messages: list[Message], settled: int, budget: int, pinned: range, window: int
    ) -> tuple[int, int, int]:
        """The start, the oldest index that had a say in it, and the cap on one message.

        A window from that index on stays whole if it fits, since what lies before may be unread.
        """
        cap, last = max(budget // 2, _SMALLEST_CAP), len(messages) - 1
        last -= last > 0 and messages[last].role == TOOL
        while True:
            tokens = self.tokens(messages, settled, cap)
            totals = tokens.totals
            lead = totals[1] if self._has_summary else tokens_in(_NOTE.parts)
            pose = totals[pinned.stop] - totals[pinned.start]
            in_window = lead + pose * (pinned.start < window) + totals[-1] - totals[window]
            if min(totals[-1], in_window) <= budget:
                return 0, 0, cap
            room = budget - lead - pose
            start, oldest = stepped_start(tokens.positions, totals, room)
            # A step must not pass the learner's newest words while they fit.
            inputs = (at for at in range(last, oldest - 1, -1) if messages[at].role == USER)
            start = min(start, next(inputs, start))
            start += start < len(messages) and messages[start].role == TOOL
            if start <= last or totals[-1] - totals[last] <= room or cap < 2 * _SMALLEST_CAP:
                return max(min(start, last), 0), min(oldest, last), cap
            cap //= 2

    def tokens(self, messages: list[Message], settled: int, cap: int) -> Totals:
        if cap not in self._tokens and len(self._tokens) > _SMALLEST_CAP:
            self._tokens.clear()
        new = Totals(lambda message: [min(tokens_in(message.parts), cap)])
        return self._tokens.setdefault(cap, new).over(messages, settled)

    def media_from(
        self, messages: list[Message], settled: int, start: int, limits: MediaLimits
    ) -> tuple[int, int] | None:
        """Each file takes its share of the bytes or of the count, whichever is more."""
        least = limits.total_bytes // limits.count

        def sizes(message: Message) -> list[int]:
            return [
                max(min(len(m.data), limits.image_bytes) if m.is_image else len(m.data), least)
                for m in media_in(message.parts)
            ]

        media = self._media.setdefault(limits, Totals(sizes)).over(messages, settled)
        first = bisect_left(media.positions, messages[start].position) if start else 0
        kept, _ = stepped_start(media.positions, media.totals, limits.total_bytes, first)
        if not kept:
            return None
        position = media.positions[kept - 1]
        return position, kept - bisect_left(media.positions, position)


def kept_by(plan: Plan, messages: list[Message], *, has_summary: bool) -> list[Message]:
    if not plan.start:
        return messages
    rest = messages[plan.pinned.start : plan.pinned.stop] + messages[plan.start :]
    return [messages[0], *rest] if has_summary else rest if rest[0].role == USER else [_NOTE, *rest]


def media_in(parts: list[Part]) -> Iterator[Media]:
    for part in parts:
        if type(part) is Media:
            yield part
        elif type(part) is ToolResult:
            yield from media_in(part.parts)

"""One chat's transcript in every format. Settled messages are written once for each plan."""

from collections.abc import Iterable
from copy import copy

from msgspec import Struct

from ...domain.events import Event
from ...domain.messages import SYSTEM, TOOL, Message
from ...domain.parts import text
from ...domain.values import JsonObject
from ..pictures import MediaLimits
from .cuts import RECALLED, Compaction
from .fold import TranscriptFold, opened
from .neutral import Transcript, neutral
from .plan import Limits, Plan, Planner, budget_of, kept_by
from .sizes import tokens_in
from .writing import NewWriter, Pictures, Shaper, Writer, copied

_MOST_LANES = 4


class NeedsMore(Exception):
    """The view has only the end of the log, and the request reaches further back."""


class _Lane(Struct):
    plan: Plan
    shaper: Shaper
    writer: Writer
    # How many kept messages it has had, and what it wrote.
    done: int = 0
    written: list[JsonObject] = []


class TranscriptView:
    def __init__(self, chat_id: str) -> None:
        self.fold = TranscriptFold(chat_id)
        self._pictures: Pictures = {}
        self._start_over()

    def _start_over(self) -> None:
        self._compaction: Compaction | None = self.fold.compaction
        self._retractions = self.fold.retractions
        # The settled messages that the compaction leaves, and how many it has looked at.
        self._shown: list[Message] = [self._compaction.summary] if self._compaction else []
        self._seen = 0
        self._planner = Planner(has_summary=bool(self._compaction))
        self._lanes: dict[tuple[NewWriter, Limits], _Lane] = {}

    def extend(self, events: Iterable[Event]) -> None:
        fold = self.fold
        fold.extend(events)
        if fold.compaction is not self._compaction or fold.retractions != self._retractions:
            self._start_over()
        self._shown += self._compacted(fold.settled[self._seen :])
        self._seen = len(fold.settled)

    def messages(self) -> list[Message]:
        """All that the newest compaction leaves."""
        return self._shown + self._compacted(self.fold.unsettled())

    def shaped(self, limits: Limits) -> list[Message]:
        """What a request holds, in no format."""
        messages, media = self.messages(), MediaLimits()
        plan = self._plan(messages, limits, media)
        kept = kept_by(plan, messages, has_summary=bool(self._compaction))
        return self._shaper(plan, media).shaped(kept, has_media=self.fold.has_media, is_final=True)

    def neutral(self, limits: Limits) -> Transcript:
        return neutral(self.fold.system, opened(self.shaped(limits)))

    def rendered(
        self, new_writer: NewWriter, limits: Limits, *, shared: bool = False, prompt: str = ""
    ) -> JsonObject:
        """Unless it is `shared`, the answer is a copy. `prompt` goes before the chat's own."""
        messages, has_media = self.messages(), self.fold.has_media
        lane = self._lane(messages, new_writer, limits)
        kept = kept_by(lane.plan, messages, has_summary=bool(self._compaction))
        settled = len(self._shown) - len(messages) + len(kept)
        # Whether a note leads depends on the first message kept, so that must have settled.
        new = kept[lane.done : settled] if lane.plan.start < len(self._shown) else []
        if new := new[: lane.writer.settled(new)]:
            shaped = lane.shaper.shaped(new, has_media=has_media, is_final=True)
            lane.writer.write(lane.written, lane.writer.fit(shaped))
            lane.done += len(new)
        # Writers may change the last message as they add to it, and the first in a request.
        written = lane.written.copy() if shared else copied(lane.written)
        if shared and written:
            written[0], written[-1] = copied((written[0], written[-1]))
        writer = lane.writer
        if rest := kept[lane.done :]:
            writer, old = copy(writer), max(len(written) - 1, 0)
            rest = lane.shaper.shaped(rest, has_media=has_media, is_final=False)
            writer.write(written, writer.fit(rest))
            if not (shared and old):
                written[old:] = copied(written[old:])
        given = [Message(SYSTEM, [text(prompt)])] if prompt else []
        return writer.request(given + self.fold.system, written)

    def budget(self, limits: Limits) -> int | None:
        return budget_of(self.fold.chat, limits)

    def is_fuller_than(self, share: float, limits: Limits) -> bool:
        """Whether all that the newest compaction leaves would take that much of the budget."""
        messages = self.messages()
        plan, budget = self._plan(messages, limits, MediaLimits()), self.budget(limits)
        if not (budget and plan.cap):
            return False
        tokens = self._planner.tokens(messages, len(self._shown), plan.cap).totals[-1]
        return bool(plan.start) or tokens > share * budget

    def _lane(self, messages: list[Message], new_writer: NewWriter, limits: Limits) -> _Lane:
        lane = self._lanes.pop((new_writer, limits), None)
        media = (lane.writer if lane else new_writer(())).media
        plan = self._plan(messages, limits, media)
        if lane is None or lane.plan != plan:
            recalled = messages[max(plan.start - RECALLED, 0) : plan.start]
            if self._compaction and plan.start <= RECALLED:
                recalled = self._compaction.recalled + recalled
            lane = _Lane(plan, self._shaper(plan, media), new_writer(recalled))
        if len(self._lanes) == _MOST_LANES:
            del self._lanes[next(iter(self._lanes))]
        self._lanes[new_writer, limits] = lane
        return lane

    def _plan(self, messages: list[Message], limits: Limits, media: MediaLimits) -> Plan:
        fold, planner, settled = self.fold, self._planner, len(self._shown)
        budget, pinned, cap = self.budget(limits), range(0), None
        if budget or limits.max_messages:
            pinned = _group_at(messages, fold.pose)
        start = oldest = planner.by_count(messages, limits.max_messages, pinned)
        if budget:
            room = budget - sum([tokens_in(message.parts) for message in fold.system])
            by_tokens, looked_at, cap = planner.by_tokens(messages, settled, room, pinned, start)
            start, oldest = max(start, by_tokens), max(oldest, looked_at)
        self._require(messages, oldest)
        media_from = planner.media_from(messages, settled, start, media) if fold.has_media else None
        pinned = pinned if pinned.start < start else range(0)
        return Plan(start, pinned, cap, media_from, fold.chat.recovery)

    def _require(self, messages: list[Message], oldest: int) -> None:
        whole_from, compaction = self.fold.whole_from, self._compaction
        if not whole_from or (compaction and compaction.lies_within(whole_from)):
            return
        if oldest <= RECALLED or messages[oldest - RECALLED].position < whole_from:
            raise NeedsMore

    def _shaper(self, plan: Plan, media: MediaLimits) -> Shaper:
        return Shaper(plan, media, self._pictures, is_compacted=bool(self._compaction))

    def _compacted(self, messages: list[Message]) -> list[Message]:
        return self._compaction.kept(messages) if self._compaction else messages


def _group_at(messages: list[Message], position: int | None) -> range:
    for start in reversed(range(len(messages) if position else 0)):
        if messages[start].position == position:
            has_results = start + 1 < len(messages) and messages[start + 1].role == TOOL
            return range(start, start + 1 + has_results)
    return range(0)

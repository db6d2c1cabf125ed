"""The events that a cut transcript needs, so that its cost follows its size and not the chat's."""

from collections.abc import Iterator
from itertools import chain, islice, takewhile

from msgspec import json

from ...domain import events as e
from ...domain.chat import Chat
from ...domain.values import as_object
from ...projections.transcript.cuts import RECALLED
from ...projections.transcript.sizes import BYTES_A_TOKEN
from .database import Row, Rows
from .mapper import events_from
from .recorder import ChatRecorder

_REPLY = e.ModelReplied.__name__
_CALL = e.ToolCalled.__name__
_OF_A_STEP = (_REPLY, _CALL, e.ToolAcked.__name__, e.ToolErrored.__name__)
_ENDS_THE_OPENING = (_REPLY, *(kind.__name__ for kind in e.INPUT_TYPES))
_FEW = 8
# An event is longer than what the model is sent of it, and an image is much longer.
_BYTES_A_TOKEN = 2 * BYTES_A_TOKEN
_MOST_BYTES_COUNTED = 8000


class Excerpt:
    """`tail` is the log's end, whole from a reply on. `earlier` has what else a cut keeps."""

    def __init__(
        self, recorder: ChatRecorder, chat: Chat, messages: int | None, tokens: int | None
    ) -> None:
        self._recorder = recorder
        self._chat = chat
        marker = self._marker()
        self.tail = self._tail(marker, messages, tokens)[::-1]
        start = self.tail[0][0] if self.tail else 0
        self.earlier: Rows = []
        if start > 1:
            opening = takewhile(lambda row: row[1] not in _ENDS_THE_OPENING, self._after(0))
            poses = {chat.compacted_pose, chat.slot.active.position if chat.slot.active else 0}
            steps = [self._step_of(pose) for pose in poses if 0 < pose < start]
            found = {row[0]: row for row in chain(opening, marker, *steps) if row[0] < start}
            self.earlier = [found[version] for version in sorted(found)]

    def _marker(self) -> Rows:
        at = self._chat.compacted_at
        select = self._recorder.select_rows
        return select(self._chat.id, gt=at - 1, lte=at, desc=False, limit=None) if at else []

    def _tail(self, marker: Rows, messages: int | None, tokens: int | None) -> Rows:
        first_kept = ""
        for event in events_from(self._chat.id, marker):
            named = as_object(event.data.get("details")).get("firstKeptMessageId")
            first_kept = f'"id":{json.encode(named).decode()}'
        messages_left = (messages or self._chat.version) + RECALLED + 2
        bytes_left = _BYTES_A_TOKEN * tokens if tokens else float("inf")
        rows: Rows = []
        has_first_kept, replies_to_recall = False, RECALLED
        batch = min(messages_left * 3 // 2, 400)
        for row in self._before(self._chat.version, batch):
            rows.append(row)
            version, kind, data = row
            messages_left -= kind != _CALL
            bytes_left -= min(len(data), _MOST_BYTES_COUNTED)
            if version < self._chat.compacted_at:
                has_first_kept |= first_kept in data
                replies_to_recall -= kind == _REPLY
            has_compaction = has_first_kept and replies_to_recall <= 0
            if kind == _REPLY and (has_compaction or messages_left <= 0 or bytes_left <= 0):
                break
        return rows

    def _step_of(self, call: int) -> Rows:
        calls = list(takewhile(lambda row: row[1] == _CALL, self._before(call, _FEW)))
        rows = self._after(call - len(calls) - 1)
        step = [*islice(rows, 1), *takewhile(lambda row: row[1] != _REPLY, rows)]
        return [row for row in step if row[1] in _OF_A_STEP]

    def _before(self, version: int, first: int) -> Iterator[Row]:
        batches = self._recorder.batches(self._chat.id, lte=version, desc=True, first=first)
        return chain.from_iterable(rows for rows, _ in batches)

    def _after(self, version: int) -> Iterator[Row]:
        batches = self._recorder.batches(self._chat.id, gt=version, first=_FEW)
        return chain.from_iterable(rows for rows, _ in batches)

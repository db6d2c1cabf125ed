"""The smallest change that makes a stored history valid, made in the history's own format.

Replay says which call each result answers. This moves, drops and adds results to match, and the
format then mends what its own provider or framework demands.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from msgspec import to_builtins

from ...domain import wording
from ...domain.calls import Call
from ...domain.chat import Chat
from ...domain.events import Event, ToolAnswered, ToolCalled
from ...domain.messages import ASSISTANT, Message
from ...domain.parts import ToolCall, ToolResult
from ...domain.values import JsonObject, as_list, as_object, spelled_out
from .histories import is_aside, reads_as_error
from .media_repair import mend_media
from .recognition import History
from .record import RECORD
from .spelling import as_meant


@dataclass(slots=True)
class _Placed:
    """A result as the format writes it, and the index of the item that holds it."""

    piece: JsonObject
    index: int
    # Nothing but results comes before it in its item.
    leads: bool


class Repair:
    """`events` are those that the same items gave. `items` and `changes` are the outcome."""

    def __init__(self, history: History, events: list[Event]) -> None:
        written_in, saved = history.format, history.items
        # Until the first reply, results answer calls that only the provider has.
        self._continues = any(map(history.fields.get, written_in.continuing_keys))
        self._format = written_in
        meant = saved if written_in is RECORD else as_meant(saved)
        self._items: list[JsonObject] = to_builtins(meant)
        self._index_of = {id(item): index for index, item in enumerate(self._items)}
        self._read = [
            [m for m in written_in.read_message(item, reads_as_error) if not is_aside(m)]
            for item in self._items
        ]
        self._taken: set[int] = set()
        # By the item that they go into or after.
        self._added: dict[int, list[JsonObject]] = {}
        self.changes: list[str] = []
        mend_media(written_in, self._items, self._read, self._note)
        self._pair(events)
        mended = written_in.mended(list(self._rebuilt()), self._note)
        self.items = mended
        for item in mended:
            if (at := self._index_of.get(id(item))) is not None and meant[at] is not saved[at]:
                _respell(item, meant[at], saved[at])

    def _note(self, item: JsonObject, change: str) -> None:
        index = self._index_of.get(id(item))
        self.changes.append(change if index is None else f"message {index}: {change}")

    def _pair(self, events: list[Event]) -> None:
        chat = Chat("")
        effects = [(event, chat.apply(event).call) for event in events]
        made = (call for event, call in effects if call and type(event) is ToolCalled)
        answered = (call for event, call in effects if isinstance(event, ToolAnswered))
        replies: defaultdict[int, list[tuple[Call, ToolCall, int]]] = defaultdict(list)
        results: dict[int, _Placed] = {}
        for index, (item, messages) in enumerate(zip(self._items, self._read, strict=True)):
            self._continues &= not _is_reply(messages)
            placed = iter(self._results_in(item, index))
            for role, part in ((m.role, part) for m in messages for part in m.parts):
                if type(part) is ToolCall and role == ASSISTANT:
                    call = next(made)
                    replies[call.message_index].append((call, part, index))
                elif type(part) is ToolResult:
                    call, result = next(answered), next(placed, None)
                    if call and result:
                        results[call.position] = result
                    elif result and not self._continues:
                        self._taken.add(id(result.piece))
                        self._note(item, f"dropped the stray result for {part.call_id!r}")
        waiting = {call.position for call in chat.reply.waiting_calls}
        for calls in replies.values():
            owed = [
                (part, index)
                for call, part, index in calls
                if call.status == "dangling"
                and self._format.is_sent(self._items[index])
                and not (call.is_retracted or call.position in waiting)
            ]
            given = [results[call.position] for call, _, _ in calls if call.position in results]
            self._settle(self._end_of_reply(calls[-1][2]), given, owed)

    def _results_in(self, item: JsonObject, index: int) -> Iterable[_Placed]:
        if self._format.is_result(item):
            yield _Placed(item, index, leads=True)
        leads, must_lead = True, self._format.results_come_first and item.get("role") != "tool"
        for block in as_list(item.get(self._format.blocks_key)):
            is_result = type(block) is dict and self._format.is_result(as_object(block))
            leads &= is_result or not must_lead
            if is_result:
                yield _Placed(as_object(block), index, leads)

    def _end_of_reply(self, index: int) -> int:
        for later in range(index + 1, len(self._read)) if self._format.joins_replies else ():
            if _is_reply(self._read[later]):
                index = later
            elif self._read[later]:
                break
        return index

    def _settle(self, end: int, given: list[_Placed], owed: list[tuple[ToolCall, int]]) -> None:
        """Put one result for each call straight after the reply that ends at the item `end`."""
        last, added = end, list[JsonObject]()
        for result in sorted(given, key=lambda result: result.index):
            between = range(last + (last == end), result.index)
            if result.leads and not added and all(map(self._holds_only_results, between)):
                last = result.index
            else:
                self._taken.add(id(result.piece))
                added.append(result.piece)
                self._note(self._items[result.index], "moved a result up to its call")
        for call, index in owed:
            item = self._items[index]
            if piece := self._format.fail(call, item, wording.INTERRUPTED):
                added.append(piece)
            self._note(item, f"gave the {call.name} call {call.id!r} an errored result")
        if added:
            self._added[last] = added

    def _holds_only_results(self, index: int) -> bool:
        parts = [part for message in self._read[index] for part in message.parts]
        return all(type(part) is ToolResult for part in parts) and bool(
            parts or not self._read[index]
        )

    def _rebuilt(self) -> Iterable[JsonObject]:
        key, is_result = self._format.blocks_key, self._format.is_result
        for index, item in enumerate(self._items):
            blocks, added = as_list(item.get(key)), self._added.get(index, [])
            kept = [block for block in blocks if id(block) not in self._taken]
            if (
                added
                and not _is_reply(self._read[index])
                and kept
                and is_result(as_object(kept[0]))
            ):
                others = (n for n, block in enumerate(kept) if not is_result(as_object(block)))
                place = next(others, len(kept))
                kept[place:place], added = added, []
            if kept != blocks:
                item[key] = kept
            if id(item) not in self._taken and (kept or not blocks):
                yield item
            if added:
                yield from self._format.holding(added)


def _is_reply(messages: list[Message]) -> bool:
    return {message.role for message in messages} == {ASSISTANT}


def _respell(item: JsonObject, meant: JsonObject, saved: JsonObject) -> None:
    """In the app's own spelling again."""
    for key in item.keys() & saved.keys():
        if meant[key] is not saved[key]:
            item[key] = saved[key] if item[key] == meant[key] else spelled_out(item[key])

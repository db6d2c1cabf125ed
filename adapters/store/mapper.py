"""Events to stored form and back. Topics are the events' names, so modules can move."""

from collections.abc import Iterable, Iterator
from typing import Any, cast

from eventsourcing.domain import DomainEventProtocol
from eventsourcing.persistence import EventStore, Mapper, StoredEvent, Transcoder
from msgspec import DecodeError, Struct, json
from msgspec.structs import astuple

from ...domain.events import EVENT_TYPES, Event
from ...domain.values import JsonObject
from .damage import unreadable
from .database import Rows
from .recorder import ChatRecorder

_encode = json.Encoder().encode
_decode = json.Decoder(JsonObject).decode
_WORTH_TRIMMING = 4096


class PlainJson(Transcoder):
    """Unlike the stock transcoder, it gives the keys `_type_` and `_data_` no meaning."""

    def encode(self, obj: Any) -> bytes:
        return _encode(obj)

    def decode(self, data: bytes) -> Any:
        return _decode(data)


class _StoredEvent(Struct, gc=False):
    """The library's own, a frozen dataclass, takes longer to make than its JSON."""

    originator_id: str
    originator_version: int
    topic: str
    state: bytes


class ChatMapper(Mapper[str]):
    def __init__(self) -> None:
        super().__init__(PlainJson())

    def to_stored_event(self, domain_event: DomainEventProtocol[str]) -> StoredEvent:
        (stored,) = stored_form([cast("Event", domain_event)])
        return StoredEvent(*astuple(cast("Struct", stored)))

    def to_domain_event(self, stored_event: StoredEvent) -> Event:
        row = (stored_event.originator_version, stored_event.topic, stored_event.state)
        return events_from(str(stored_event.originator_id), [row])[0]


class ChatEventStore(EventStore[str]):
    """Reads rows straight into events: a `StoredEvent` in between costs as much as the JSON."""

    def __init__(self, mapper: Mapper[str], recorder: ChatRecorder) -> None:
        super().__init__(mapper, recorder)
        self._select_rows = recorder.select_rows

    def get(
        self,
        originator_id: str,
        *,
        gt: int | None = None,
        lte: int | None = None,
        desc: bool = False,
        limit: int | None = None,
    ) -> Iterator[Event]:
        rows = self._select_rows(originator_id, gt=gt, lte=lte, desc=desc, limit=limit)
        return iter(events_from(originator_id, rows))


def stored_form(events: Iterable[Event]) -> list[StoredEvent]:
    stored: list[Any] = []
    for event in events:
        state = _encode(event.data)
        if len(state) > _WORTH_TRIMMING:
            # msgspec leaves room for half as much again, which adds up over a whole chat.
            state = bytes(memoryview(state))
        topic = type(event).__name__
        stored.append(_StoredEvent(event.originator_id, event.originator_version, topic, state))
    return stored


def events_from(chat_id: str, rows: Rows) -> list[Event]:
    """From rows that begin with version, type and data."""
    try:
        return [EVENT_TYPES[row[1]](chat_id, row[0], _decode(row[2])) for row in rows]
    except KeyError as error:
        cause = f"this release knows no event of type {error}"
    except (DecodeError, UnicodeError, RecursionError) as error:
        cause = f"a stored event is damaged ({error})"
    raise unreadable(chat_id, cause)

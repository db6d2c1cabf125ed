"""A large write as several, because the driver and the server each copy a statement whole."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from eventsourcing.persistence import StoredEvent
from msgspec import json
from msgspec.structs import replace

from ....domain.limits import MIB
from ..rows import Change

T = TypeVar("T")

PIECE_BYTES = 8 * MIB


def in_pieces(
    events: Sequence[StoredEvent], change: Change
) -> Iterator[tuple[Sequence[StoredEvent], Change]]:
    """In one transaction, they store what the whole would. The first checks the revision."""
    row = replace(change.row, state="", fold="", search="", erased=False)
    yield [], Change(row, change.replaces, [], [], [], change.replaces_attempts)
    more = Change(row, row.revision, [], [], [])
    for some in _runs(events, lambda event: len(event.state)):
        yield some, more
    for attempts in _runs(change.attempts, lambda attempt: len(json.encode(attempt))):
        yield [], replace(more, attempts=attempts)
    yield [], replace(change, replaces=row.revision, attempts=[], replaces_attempts=False)


def _runs(items: Sequence[T], length_of: Callable[[T], int]) -> Iterator[list[T]]:
    run: list[T] = []
    length = 0
    for item in items:
        run.append(item)
        if (length := length + length_of(item)) >= PIECE_BYTES:
            yield run
            run, length = [], 0
    if run:
        yield run

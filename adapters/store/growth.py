"""A chat's size, held to what can be read in bounded memory, exported and imported again."""

from collections.abc import Sequence

from msgspec import json

from ...domain.errors import TooLarge
from ...domain.events import ChatStarted, Event, RecordImported
from ...domain.limits import MAX_CHAT_SIZE, MIB, SIZE_OF_AN_EVENT, size_of
from .recorder import ChatRecorder

_encode_lines = json.Encoder().encode_lines
# With these, UTF-8 starts the controls that the command line prints as six-byte escapes.
_MAY_BE_ESCAPED = b"\x7f\xc2\xe2"
_ROOM_FOR_RECORD_FIELDS = MIB


def grown_size(recorder: ChatRecorder, events: Sequence[Event], known: int) -> int:
    """The chat's size with these new events. `known` is the size before them, or 0 if unknown."""
    chat_id, head = events[0].originator_id, events[0].originator_version - 1
    added, limit = _size_of_events(events), MAX_CHAT_SIZE
    if not head:
        # The export of a full chat must fit, though its import restates the record's fields.
        own = [event for event in events if type(event) in (ChatStarted, RecordImported)]
        limit += min(_size_of_events(own), _ROOM_FOR_RECORD_FIELDS) if added > limit else 0
    elif not known or known + added > limit:
        # The log has the last word, so that a damaged row cannot close a chat.
        known = 0
        for rows, _ in recorder.batches(chat_id, lte=head):
            known += sum([_size_of_lines(f"{data}\n".encode(), 1) for *_, data in rows])
            if known + added > limit:
                break
    if known + added > limit:
        raise TooLarge(
            f"chat {chat_id!r} would be larger than the limit of {MAX_CHAT_SIZE // MIB} MiB"
            + ("; it can still be read, exported and erased" if head else "")
        )
    return known + added


def _size_of_events(events: Sequence[Event]) -> int:
    return _size_of_lines(_encode_lines([event.data for event in events]), len(events))


def _size_of_lines(lines: bytes, count: int) -> int:
    escapes = len(lines) - len(lines.translate(None, _MAY_BE_ESCAPED))
    return size_of(lines) + 5 * escapes + SIZE_OF_AN_EVENT * count

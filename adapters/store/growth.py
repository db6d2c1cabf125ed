"""A chat's size, held to what can be read in bounded memory, exported and imported again."""

from collections.abc import Sequence
from sys import getsizeof

from eventsourcing.persistence import StoredEvent

from ...domain.errors import TooLarge
from ...domain.events import ChatStarted, RecordImported
from ...domain.limits import MAX_CHAT_SIZE, MIB
from ...domain.size import SIZE_OF_AN_EVENT, at_most, size_once_exported
from .recorder import ChatRecorder
from .rows import ChatRow

_OF_THE_RECORD = (ChatStarted.__name__, RecordImported.__name__)
_ROOM_FOR_RECORD_FIELDS = MIB


def grown_size(
    recorder: ChatRecorder, events: Sequence[StoredEvent], known: int, row: ChatRow
) -> int:
    """At least the chat's size with these new events. `known` is that before them, or else 0."""
    chat_id, head = str(events[0].originator_id), events[0].originator_version - 1
    # The row repeats the open problem, and every command holds it.
    limit = MAX_CHAT_SIZE - getsizeof(row.state) - getsizeof(row.fold)
    # Far from the limit, a size that is too high does no harm.
    is_far = (known or not head) and known < limit // 16
    added = _size_of_events(events, roughly_up_to=limit // 16 if is_far else 0)
    if not head:
        # The export of a full chat must fit, though its import restates the record's fields.
        own = [event for event in events if event.topic in _OF_THE_RECORD]
        limit += min(_size_of_events(own), _ROOM_FOR_RECORD_FIELDS) if added > limit else 0
    elif not known or known + added > limit:
        # The log has the last word, so that a damaged row cannot close a chat.
        known = 0
        for rows, _ in recorder.batches(chat_id, lte=head):
            known += sum(
                [size_once_exported(data.encode()) + SIZE_OF_AN_EVENT for *_, data in rows]
            )
            if known + added > limit:
                break
    if known + added > limit:
        raise TooLarge(
            f"chat {chat_id!r} would be larger than the limit of {MAX_CHAT_SIZE // MIB} MiB"
            + ("; it can still be read, exported and erased" if head else "")
        )
    return known + added


def _size_of_events(events: Sequence[StoredEvent], roughly_up_to: int = 0) -> int:
    size, data = SIZE_OF_AN_EVENT * len(events), bytearray()
    for event in events:
        data += event.state
        if len(data) > MIB:
            size += size_once_exported(bytes(data))
            data.clear()
    rough = size + at_most(rest := bytes(data))
    return rough if rough < roughly_up_to else size + size_once_exported(rest)

"""Which events of a stretch of the log were taken back, without replaying the chat."""

from ...domain import events as e
from ...domain.chat import Chat
from ...domain.messages import retracted_count
from .database import Database
from .mapper import events_from
from .rows import to_column


def _among(types: frozenset[type[e.Event]]) -> str:
    return f"type IN ({', '.join(sorted(repr(each.__name__) for each in types))})"


_EVENTS = "FROM tutorlog_events WHERE chat_id = ?"
# No retraction reaches back past an input that stands, so those after the next one cannot matter.
_RETRACTIONS = (
    f"SELECT version, type, data {_EVENTS} AND type = 'RetractionMarked' AND version > ? "
    f"AND version <= coalesce((SELECT min(version) {_EVENTS} AND version > ? AND version < ? "
    f"AND {_among(frozenset(e.LearnerInput.__subclasses__()))}), ?) ORDER BY version DESC"
)
_NTH_MESSAGE_BEFORE = (
    f"SELECT version {_EVENTS} AND version < ? AND {_among(e.MESSAGE_TYPES)} "
    "ORDER BY version DESC LIMIT 1 OFFSET ?"
)


def retracted(database: Database, chat: Chat, first: int, last: int) -> set[int]:
    gone: set[int] = set()
    newest, key = chat.last_retraction, to_column(chat.id)
    if newest <= first:
        return gone
    rows = database.query(_RETRACTIONS, (key, first, key, last, newest, newest))
    reached = newest + 1
    for event in events_from(chat.id, rows):
        end, count = event.originator_version, retracted_count(event.data)
        if count and reached > first:
            found = database.query(_NTH_MESSAGE_BEFORE, (key, end, count - 1))
            start = found[0][0] if found else first
            gone.update(range(max(start, first), min(end, reached, last + 1)))
            reached = min(reached, start)
    return gone

"""Finds the events that damaged rows keep out of the feed, and gives them positions."""

from .database import Database, Execute, marks
from .differences import Difference
from .feed import last_position

# Two queries, since Citus does not join the coordinator's feed to the workers' chats.
_HEADS = (
    "SELECT chat_id, published, "
    "(SELECT max(version) FROM tutorlog_events e WHERE e.chat_id = c.chat_id) "
    "FROM tutorlog_chats c WHERE chat_id IN ({})"
)
_NUMBERED = (
    "SELECT chat_id, max(last_version), sum(last_version - first_version + 1) "
    "FROM tutorlog_feed WHERE chat_id IN ({}) GROUP BY chat_id"
)


def with_damaged_feed(execute: Execute, keys: list[str]) -> dict[str, tuple[int, int]]:
    """Each such chat's `published` and newest version. A `published` that lags is no damage."""
    heads = execute(_HEADS.format(marks(len(keys))), keys)
    numbered = {row[0]: row[1:] for row in execute(_NUMBERED.format(marks(len(keys))), keys)}
    damaged: dict[str, tuple[int, int]] = {}
    for key, published, head in heads:
        newest, count = numbered.get(key, (0, 0))
        if head and not published <= newest == count <= head:
            damaged[key] = (published, head)
    return damaged


def heal_feed(database: Database, key: str, *, dry_run: bool) -> list[Difference]:
    """From the first fault on, the chat's events are numbered again, which keeps their order."""
    with database.exclusively() as execute:
        if not (damaged := with_damaged_feed(execute, [key])):
            return []
        published, head = damaged[key]
        runs = execute(
            "SELECT first_version, last_version, last_position FROM tutorlog_feed "
            "WHERE chat_id = ? ORDER BY last_position",
            [key],
        )
        sound = position = 0
        for first, last, end in runs:
            if not sound + 1 == first <= last <= head:
                break
            sound, position = last, end
        if not dry_run:
            # Before the deletion, so that no position is given out twice.
            run = (last_position(execute) + head - sound, key, sound + 1, head)
            execute(
                "DELETE FROM tutorlog_feed WHERE chat_id = ? AND last_position > ?", (key, position)
            )
            if sound < head:
                tenant = execute("SELECT tenant FROM tutorlog_chats WHERE chat_id = ?", [key])
                execute("INSERT INTO tutorlog_feed VALUES (?, ?, ?, ?, ?)", run + tenant[0])
            database.mark_published(execute, {key: head})
    if runs and position != runs[-1][2]:
        return [Difference(where="tutorlog_feed (versions in order)", stored=sound, replayed=head)]
    return [Difference(where="tutorlog_chats.published", stored=published, replayed=sound)]

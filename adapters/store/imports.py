"""The digests by which an imported chat is known again. They stay when the chat is erased."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress

from ...domain.digests import digests_of_format_1
from ...domain.errors import UnreadableLog
from ...domain.events import Event
from .damage import folding
from .database import Database, Execute, marks
from .differences import Difference
from .rows import from_column, to_column
from .schema import PUT_DIGEST

# Stands for the digests of a chat from format 1, until they are first needed.
_PENDING = ""
_CHATS_AT_ONCE = 100
_SELECT = "SELECT chat_id, digest FROM tutorlog_imports WHERE"


class Imports:
    def __init__(self, database: Database, log_of: Callable[[str], list[Event]]) -> None:
        self._database = database
        self.log_of = log_of

    def look_up(self, digest: str | None, chat_id: str | None) -> tuple[list[str], set[str]]:
        """The chats that have this digest, and the digests that this chat has."""
        key = chat_id and to_column(chat_id)
        sql = f"{_SELECT} digest IN (?, '') UNION {_SELECT} chat_id = ?"
        while True:
            rows = self._database.query(sql, (digest, key))
            if not (pending := [chat for chat, found in rows if found == _PENDING]):
                chats = sorted(from_column(chat) for chat, found in rows if found == digest)
                return chats, {found for chat, found in rows if chat == key}
            self._work_out(pending)

    def before_erasure(self, *, chat: str | None = None, learner: str | None = None) -> None:
        """Afterwards there would be nothing to work a digest out from."""
        rows = self._database.query(
            "SELECT chat_id FROM tutorlog_imports JOIN tutorlog_chats USING (chat_id) "
            "WHERE digest = '' AND (chat_id = ? OR learner = ?)",
            [chat and to_column(chat), learner and to_column(learner)],
        )
        self._work_out([key for (key,) in rows])

    def _work_out(self, keys: list[str]) -> None:
        for start in range(0, len(keys), _CHATS_AT_ONCE):
            some = keys[start : start + _CHATS_AT_ONCE]
            rows: list[tuple[str, str]] = []
            for key in some:
                # A damaged chat must not keep every other from being imported or erased.
                with suppress(UnreadableLog), folding(chat_id := from_column(key)):
                    rows += [(key, found) for found in digests_of_format_1(self.log_of(chat_id))]
            with self._database.exclusively() as execute:
                for row in rows:
                    execute(PUT_DIGEST, row)
                chats = f"chat_id IN ({marks(len(some))})"
                execute(f"DELETE FROM tutorlog_imports WHERE digest = '' AND {chats}", some)


def mark_format_1_imports(execute: Execute) -> None:
    execute(
        "INSERT INTO tutorlog_imports "
        "SELECT DISTINCT chat_id, '' FROM tutorlog_events WHERE type = 'RecordImported'"
    )


def stored_digests(database: Database, keys: list[str]) -> defaultdict[str, set[str]]:
    stored = defaultdict[str, set[str]](set)
    for key, digest in database.query(f"{_SELECT} chat_id IN ({marks(len(keys))})", keys):
        stored[key].add(digest)
    return stored


def heal_digests(
    database: Database, key: str, logged: Iterable[str], stored: set[str], *, dry_run: bool
) -> list[Difference]:
    """Only adds: the log of an erased chat, or of one from format 1, names no digest."""
    if not {digest for digest in logged if digest or not stored} - stored:
        return []
    # The rows were read before the log, so an import may explain the difference.
    stored = stored_digests(database, [key])[key]
    missing = sorted({digest for digest in logged if digest or not stored} - stored)
    if missing and not dry_run:
        with database.exclusively() as execute:
            for digest in missing:
                execute(PUT_DIGEST, (key, digest))
    return [Difference(where="tutorlog_imports", stored=None, replayed=d) for d in missing]

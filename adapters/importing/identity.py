"""Which chat a record without an id is: the one that says the same, else the one at its place."""

from collections import Counter
from collections.abc import Callable, Iterable
from functools import cached_property
from itertools import count
from typing import Protocol

from msgspec.structs import replace

from ...domain.digests import digest_of, has_reply
from ...domain.errors import Contradiction
from ...domain.events import ChatErased, Event
from ...domain.records import Record, events_to_import


class EarlierImports(Protocol):
    log_of: Callable[[str], list[Event]]

    def look_up(self, digest: str | None, chat_id: str | None) -> tuple[list[str], set[str]]: ...


class Siblings:
    """The chats of one file, which stay apart even if they are equal. `read` reads them again."""

    def __init__(self, read: Callable[[], Iterable[Record]] = tuple) -> None:
        self._read = read
        # A record that is read again lacks the tenant that its importer gave it.
        self._tenant: str | None = None
        self._taken: set[str] = set()
        # By digest, the chats that had it before this file was read.
        self._earlier: dict[str, dict[str, None]] = {}

    def identified(self, record: Record, imports: EarlierImports) -> Record:
        self._tenant = record.tenant
        digest = digest_of(record.messages, record.learner, record.tenant)
        record = replace(record, digest=digest)
        if not record.has_own_id:
            record = self._placed(record, digest, imports)
        self._taken.add(record.id)
        return record

    def _placed(self, record: Record, digest: str, imports: EarlierImports) -> Record:
        is_new = digest not in self._earlier and has_reply(record.messages)
        matches, held = imports.look_up(digest if is_new else None, record.id)
        equals = self._earlier.setdefault(digest, dict.fromkeys(matches))
        if digest in held and record.id not in self._taken:
            return record
        while equals:
            if (chat_id := equals.popitem()[0]) not in self._taken:
                # It has nothing to add, however it spells what the log has.
                return replace(record, id=chat_id, messages=[], converted=True)
        place, numbers = record.id, count(2)
        while record.id in self._taken or (
            digest not in held and self._is_anothers(record, held, imports)
        ):
            record = replace(record, id=f"{place}-{next(numbers)}")
            _, held = imports.look_up(None, record.id)
        return record

    def _is_anothers(self, record: Record, held: set[str], imports: EarlierImports) -> bool:
        """The chat at the record's place has moved to another line of the file."""
        moved = [digest for digest in held if digest in self._digests]
        if not moved:
            return False
        if any(self._digests[d] >= len(imports.look_up(d, None)[0]) for d in moved):
            return True
        # It was one of several equal chats, so it may be the one that has grown.
        logged = imports.log_of(record.id)
        try:
            if logged and type(logged[-1]) is not ChatErased:
                events_to_import(record, logged, 1)
        except Contradiction:
            return True
        return False

    @cached_property
    def _digests(self) -> Counter[str]:
        unnamed = (record for record in self._read() if not record.has_own_id)
        return Counter(digest_of(r.messages, r.learner, r.tenant or self._tenant) for r in unnamed)

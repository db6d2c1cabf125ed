"""What the store needs from a database. SQL is written once, with `?` for its values."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Any, Generic, Protocol, TypeVar

from eventsourcing.persistence import IntegrityError, StoredEvent

from ...domain.errors import NewerFormat, StoreError
from .migrations import FORMAT_VERSION
from .rows import ATTEMPT_COLUMNS, Answer, Change

C = TypeVar("C")

Row = tuple[Any, ...]
Rows = list[Row]
# Gives a query's rows one at a time.
Stream = Callable[[str], Generator[Row]]
# Adds rows to these columns of a table, and says how many.
Load = Callable[[str, Sequence[str], Iterator[Row]], int]


class Execute(Protocol):
    def __call__(self, sql: str, values: Sequence[Any] = (), /) -> Rows: ...


class Conflict(IntegrityError):
    """Another writer changed the chat, or took the idempotency key, first. Nothing was stored."""


class Pinned(threading.local, Generic[C]):
    """The connection on which this thread holds a chat."""

    connection: C | None = None

    @contextmanager
    def to(self, connection: C) -> Generator[None]:
        self.connection = connection
        try:
            yield
        finally:
            self.connection = None


class Database(ABC):
    # For messages. It never holds a password.
    name: str
    # How this dialect spells a search in a text, a text's size, and the order of code points.
    find_text: str
    bytes_in: str
    by_code_point: str
    # A text as the driver gives it soonest to a parser, which also takes bytes.
    undecoded = "{}"

    @property
    def is_sharded(self) -> bool:
        """The tables are spread over several servers by chat id."""
        return False

    @abstractmethod
    def query(self, sql: str, values: Sequence[Any] = ()) -> Rows:
        """Run one statement that only reads."""

    @abstractmethod
    def query_page(
        self, sql: str, values: Sequence[Any], *, order: str, texts: Sequence[str], most_bytes: int
    ) -> tuple[Rows, bool]:
        """The first rows, until their `texts` reach `most_bytes`; and whether they did.

        `texts` are the last columns, and `sql` must give its rows in `order`.
        """

    @abstractmethod
    def exclusively(self) -> AbstractContextManager[Execute]:
        """A transaction that waits for others of its kind, in every process."""

    @abstractmethod
    def holding(self, chat_key: str) -> AbstractContextManager[None]:
        """This thread's queries and write as one transaction, while the chat's writers wait."""

    @abstractmethod
    def write(self, events: Sequence[StoredEvent], change: Change) -> None:
        """Commit both or neither. Raises `Conflict`."""

    @abstractmethod
    def key_is_taken(self, execute: Execute, answer: Answer, now: int) -> bool:
        """Another chat holds the answer's key. If not, none can take it before the commit."""

    @abstractmethod
    def mark_published(self, execute: Execute, versions: dict[str, int]) -> None:
        """Note how far the feed has numbered these chats, passing over any that are locked."""

    @abstractmethod
    def snapshot(self) -> AbstractContextManager[Stream]:
        """Every table as it was at one moment."""

    @abstractmethod
    def loading(self, rows_format: int) -> AbstractContextManager[tuple[Execute, Load]]:
        """A transaction that keeps all other writers out, for rows of that format.

        Tables that are missing are made in that format, and migrated at the end.
        """

    @abstractmethod
    def columns_of(self, table: str) -> list[str]: ...

    @abstractmethod
    def close(self) -> None: ...

    def give_way(self, began: float) -> None:  # noqa: B027
        """Between the batches of a long job, the last of which `began` at that monotonic time."""

    def drop_deleted_text(self) -> None:  # noqa: B027
        """After an erasure: quickly remove what the files still hold of it, as far as it can."""

    def sweep(self) -> None:  # noqa: B027
        """Remove the rest, which can take a read of the whole database."""

    def format_of(self, execute: Execute, *, may_be_empty: bool = True) -> int:
        """Zero if it has no tables of ours. Raises for a format that this release cannot read."""
        found = 0
        if self._has_meta_table(execute):
            ((found,),) = execute("SELECT coalesce(max(format), 0) FROM tutorlog_meta")
        if found > FORMAT_VERSION:
            raise NewerFormat(
                f"{self.name}: the database has format {found}, and this release reads "
                f"up to {FORMAT_VERSION}; upgrade tutorlog"
            )
        if not found and not may_be_empty:
            raise StoreError(f"{self.name}: this is not a tutorlog database")
        return found

    @abstractmethod
    def _has_meta_table(self, execute: Execute) -> bool: ...


def marks(count: int) -> str:
    return ", ".join("?" * count)


def value_rows(rows: int, width: int) -> str:
    """Both databases name the columns of such a list column1, column2 and so on."""
    return "VALUES " + ", ".join([f"({marks(width)})"] * rows)


def _overwriting(columns: Sequence[str]) -> str:
    return "DO UPDATE SET " + ", ".join(f"{column} = excluded.{column}" for column in columns)


ON_SAME_ATTEMPT = f"ON CONFLICT (chat_id, position) {_overwriting(ATTEMPT_COLUMNS[2:])}"
ON_SAME_KEY = f"ON CONFLICT (chat_id, key) {_overwriting(['request', 'answer', 'expires_at'])}"

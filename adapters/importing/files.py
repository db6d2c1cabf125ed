"""The chats in files and folders. Only one chat is in memory at a time."""

import hashlib
import io
import os
import re
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec.structs import replace

from ...domain.errors import InvalidInput, TooLarge, TutorLogError
from ...domain.limits import MAX_FILE_BYTES, MAX_NAME_LENGTH, MIB
from ...domain.records import Record
from ..formats.recognition import UnknownFormat
from ..plain_json import mended
from . import databases
from .databases import ForeignDatabase
from .documents import read_document
from .identity import Siblings
from .layouts import Layout, Saved, saved_in

_HEAD_BYTES = 16
_NO_FILE = "no .json or .jsonl file in it, nor a framework's database"
_NO_CHAT = "it starts with no chat, so the rest was not read"
SUFFIXES = (".json", ".jsonl", ".ndjson")
_STEM_LENGTH = 60
_UNKNOWN_LINES_TO_GIVE_UP = 3


@dataclass(frozen=True, slots=True)
class Found:
    """A chat that was read. `note` tells of a part of the file that was left out."""

    source: str
    record: Record
    siblings: Siblings
    note: str | None = None
    # How far through its file, from 0 to 1.
    share_read: float = 1.0


@dataclass(frozen=True, slots=True)
class Unreadable:
    source: str
    cause: str


def files_under(paths: Iterable[Path]) -> Iterator[Path | Unreadable]:
    """Files as they are named, and each folder's files of chats in order, hidden ones left out."""
    for path in paths:
        if path.is_dir():
            yield from _search(path) or [Unreadable(str(path), _NO_FILE)]
        else:
            yield path


def _search(folder: Path) -> list[Path | Unreadable]:
    found: list[Path | Unreadable] = []

    def report(error: OSError) -> None:
        found.append(Unreadable(error.filename, str(error.strerror)))

    for parent, folders, names in os.walk(folder, onerror=report):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        shown = (Path(parent, name) for name in sorted(names) if not name.startswith("."))
        found += filter(_is_wanted, shown)
    return found


def _is_wanted(path: Path) -> bool:
    """A framework's database can have any name. Other databases, ours among them, are left."""
    if path.name.lower().endswith(SUFFIXES):
        return True
    try:
        if not (path.is_file() and is_database(path)):
            return False
        with closing(_threads_in(path)) as threads:
            next(threads, None)
    except (OSError, ForeignDatabase):
        return False
    except InvalidInput:
        # Reading it will name the cause.
        pass
    return True


def is_database(path: Path) -> bool:
    with path.open("rb") as file:
        return databases.is_database(file.read(_HEAD_BYTES))


def _threads_in(path: Path) -> Generator[Saved]:
    for thread, held in databases.histories_in(path):
        if isinstance(held, InvalidInput):
            yield Saved(Layout.DATABASE, thread, fault=held)
        else:
            yield Saved(Layout.DATABASE, thread, held)


def saved_at(path: Path) -> Iterator[Saved]:
    if is_database(path):
        yield from _threads_in(path)
        return
    if path.stat().st_size > MAX_FILE_BYTES:
        raise TooLarge(f"the file is larger than the limit of {MAX_FILE_BYTES // MIB} MiB")
    with path.open("rb") as file:
        yield from saved_in(file)


def _saved_in_upload(content: bytes) -> Iterator[Saved]:
    if not databases.is_database(content[:_HEAD_BYTES]):
        yield from saved_in(io.BytesIO(content))
        return
    with TemporaryDirectory(prefix="tutorlog-") as folder:
        path = Path(folder, "upload")
        path.write_bytes(content)
        yield from _threads_in(path)


def read_file(
    path: Path,
    error_pattern: re.Pattern[str] | None = None,
    format_name: str | None = None,
    with_learner: Callable[[Record], Record] = lambda record: record,
) -> Iterator[Found | Unreadable]:
    origin = os.fsencode(os.path.realpath(path))
    read = partial(read_document, format_name=format_name, error_pattern=error_pattern)
    return _File(str(path), origin, partial(saved_at, path), read, with_learner).chats()


def read_upload(content: bytes, name: str) -> Iterator[Found | Unreadable]:
    # A browser tells no path, and two files of one name must not become one chat.
    origin = hashlib.sha256(content).digest()
    return _File(name, origin, partial(_saved_in_upload, content)).chats()


@dataclass(frozen=True, slots=True)
class _File:
    """A chat without an id gets one from the file's `name`, its `origin` and the line."""

    name: str
    origin: bytes
    saved: Callable[[], Iterator[Saved]]
    read: Callable[..., Record] = read_document
    with_learner: Callable[[Record], Record] = lambda record: record

    def chats(self) -> Iterator[Found | Unreadable]:
        siblings = Siblings(lambda: (each.record for each in self.chats() if type(each) is Found))
        count = unknown = 0
        try:
            for count, saved in enumerate(self.saved(), 1):
                source = saved.source_in(self.name)
                try:
                    record = self._record(saved)
                except TutorLogError as error:
                    yield Unreadable(source, str(error))
                    unknown += isinstance(error, UnknownFormat)
                    # Some other kind of log: a few lines say so as well as a million would.
                    if unknown == count == _UNKNOWN_LINES_TO_GIVE_UP:
                        raise InvalidInput(_NO_CHAT) from None
                else:
                    yield Found(source, record, siblings, saved.note, saved.share_read)
            if not count:
                raise InvalidInput("the database holds no chat")
        except OSError as error:
            yield Unreadable(self.name, error.strerror or str(error))
        except TutorLogError as error:
            yield Unreadable(self.name, str(error))

    def _record(self, saved: Saved) -> Record:
        if saved.fault:
            raise saved.fault
        place = str(saved.place).encode(errors="replace")
        digest = hashlib.sha256(b"%b:%b" % (self.origin, place)).hexdigest()[:12]
        path = Path(mended(self.name))
        fallback_id = f"{path.stem[:_STEM_LENGTH]}-{digest}"
        record = self.with_learner(self.read(saved.document, fallback_id=fallback_id))
        # The record is a copy, and the readers would keep this one while it is stored.
        saved.document.clear()
        return replace(record, source=mended(f"{path.name[:MAX_NAME_LENGTH]}:{saved.place}"))

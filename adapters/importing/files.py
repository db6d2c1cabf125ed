"""The chats in files and folders. Only one chat is in memory at a time."""

import hashlib
import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any, BinaryIO

from ...domain.errors import InvalidInput, TooLarge, TutorLogError
from ...domain.limits import MAX_FILE_BYTES, MIB
from ...domain.records import Record
from ...domain.values import as_list, as_object
from ..formats import pi
from ..formats.recognition import UnknownFormat
from ..plain_json import check_document_size, mended
from .documents import read_document
from .json_files import CutShort, Line, read_values

_SUFFIXES = (".json", ".jsonl", ".ndjson")
_STEM_LENGTH = 60
_UNKNOWN_LINES_TO_GIVE_UP = 3


@dataclass(frozen=True, slots=True)
class Found:
    """A chat that was read. `note` tells of a part of the file that was left out."""

    source: str
    record: Record
    note: str | None = None
    # How far through its file, from 0 to 1.
    share_read: float = 1.0


@dataclass(frozen=True, slots=True)
class Unreadable:
    source: str
    cause: str


def files_under(paths: Iterable[Path]) -> Iterator[Path | Unreadable]:
    """Files as they are named, and each folder's JSON files in order, hidden ones left out."""
    for path in paths:
        if path.is_dir():
            yield from _search(path) or [Unreadable(str(path), "no .json or .jsonl file in it")]
        else:
            yield path


def _search(folder: Path) -> list[Path | Unreadable]:
    found: list[Path | Unreadable] = []

    def report(error: OSError) -> None:
        found.append(Unreadable(error.filename, str(error.strerror)))

    for parent, folders, names in os.walk(folder, onerror=report):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        wanted = (n for n in names if n.lower().endswith(_SUFFIXES) and not n.startswith("."))
        found += [Path(parent, name) for name in sorted(wanted)]
    return found


def read_file(
    path: Path, error_pattern: re.Pattern[str] | None = None
) -> Iterator[Found | Unreadable]:
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise TooLarge(f"the file is larger than the limit of {MAX_FILE_BYTES // MIB} MiB")
        with path.open("rb") as file:
            yield from read_stream(file, str(path), os.fsencode(path.resolve()), error_pattern)
    except OSError as error:
        yield Unreadable(str(path), error.strerror or str(error))
    except TooLarge as error:
        yield Unreadable(str(path), str(error))


def read_stream(
    file: BinaryIO, name: str, origin: bytes, error_pattern: re.Pattern[str] | None = None
) -> Iterator[Found | Unreadable]:
    """A chat without an id gets one from the file's `name`, its `origin` and the line."""

    def read(document: Any, line_number: int) -> Record:
        digest = hashlib.sha256(b"%b:%d" % (origin, line_number)).hexdigest()[:12]
        chat_id = f"{mended(Path(name).stem[:_STEM_LENGTH])}-{digest}"
        return read_document(document, fallback_id=chat_id, error_pattern=error_pattern)

    try:
        size = file.seek(0, os.SEEK_END)
        file.seek(0)
        values = read_values(file)
        opening = list(islice(values, 2))
        if not opening:
            raise InvalidInput("the file is empty")
        if len(opening) == 1 and _lists_chats(opening[0].value):
            # Its items are numbered as the lines of the same chats in JSON Lines would be.
            opening = [Line(number, 0, chat) for number, chat in enumerate(opening[0].value, 1)]
        is_session, is_one_document = pi.is_header(opening[0].value), len(opening) == 1
        lines = chain(iter(opening), values)
        del opening
        if is_session:
            entries, note = _whole_entries(lines)
            yield Found(name, read(entries, 1), note)
            return
        unknown = 0
        for index, line in enumerate(lines):
            source = name if is_one_document else f"{name}:{line.number}"
            try:
                if line.fault:
                    raise line.fault
                found = Found(source, read(line.value, line.number), None, file.tell() / size)
            except TutorLogError as error:
                yield Unreadable(source, str(error))
                unknown += isinstance(error, UnknownFormat)
                # Some other kind of log: a few lines say so as well as a million would.
                if unknown == index + 1 == _UNKNOWN_LINES_TO_GIVE_UP:
                    raise InvalidInput("it starts with no chat, so the rest was not read") from None
            else:
                yield found
    except TutorLogError as error:
        yield Unreadable(name, str(error))


def _lists_chats(value: Any) -> bool:
    """A JSON array of whole chats, where a list of messages would be one chat."""
    first = next(iter(as_list(value)), None)
    return bool(as_list(first)) or as_object(first).keys() & {"messages", "role"} == {"messages"}


def _whole_entries(lines: Iterator[Line]) -> tuple[list[Any], str | None]:
    entries: list[Any] = []
    size = 0
    for line in lines:
        if line.fault:
            if not isinstance(line.fault, CutShort) or next(lines, None):
                raise InvalidInput(f"line {line.number}: {line.fault}")
            return entries, f"line {line.number} was cut short; the chat was read up to it"
        if entries and pi.is_header(line.value):
            raise InvalidInput(f"line {line.number}: a second pi session starts in this file")
        check_document_size(size := size + line.size)
        entries.append(line.value)
    return entries, None

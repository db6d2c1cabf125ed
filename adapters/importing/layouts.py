"""How a file lays out its chats, and each chat's document as it was saved."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto
from itertools import chain, islice
from typing import Any, BinaryIO

from ...domain.errors import InvalidInput
from ...domain.size import SIZE_OF_AN_EVENT, size_of
from ...domain.values import as_list, as_text
from ..formats import pi
from ..plain_json import check_document_size
from .json_files import CutShort, Line, parse, read_values
from .shapes import is_message, lists_chats

_CHAT_KEYS = tuple(
    name + suffix
    for name in ("chat", "conversation", "session", "thread")
    for suffix in ("_id", "Id")
)


class Layout(Enum):
    ONE_DOCUMENT = auto()
    ARRAY_OF_CHATS = auto()
    CHAT_A_LINE = auto()
    # A pi session's entries too.
    MESSAGE_A_LINE = auto()
    DATABASE = auto()


@dataclass(frozen=True, slots=True)
class Saved:
    """A chat's document, or the `fault` in its place. `note` tells of what was left out."""

    layout: Layout
    # Its line, its place in the array, or its id in the database.
    place: int | str
    document: Any = None
    fault: InvalidInput | None = None
    note: str | None = None
    # The line of each message, if it has one of its own.
    lines: tuple[int, ...] = ()
    # How far through its file, from 0 to 1.
    share_read: float = 1.0

    @property
    def is_whole_file(self) -> bool:
        return self.layout in (Layout.ONE_DOCUMENT, Layout.MESSAGE_A_LINE)

    def source_in(self, name: str) -> str:
        return name if self.is_whole_file else f"{name}:{self.place}"


def saved_in(file: BinaryIO) -> Iterator[Saved]:
    size = file.seek(0, os.SEEK_END)
    file.seek(0)
    values = read_values(file)
    opening = list(islice(values, 2))
    if not opening:
        raise InvalidInput("the file is empty")
    if len(opening) == 1 and (chats := opening[0].chats):
        for number, chat in enumerate(chats, 1):
            line = parse(bytes(chat), number)
            share = number / len(chats)
            yield Saved(Layout.ARRAY_OF_CHATS, number, line.value, line.fault, share_read=share)
        return
    first = next((line.value for line in opening if not line.fault), None)
    is_one_value = len(opening) == 1
    layout = Layout.ONE_DOCUMENT if is_one_value else Layout.CHAT_A_LINE
    if is_one_value and lists_chats(first):
        layout = Layout.ARRAY_OF_CHATS
        # Its items are numbered as the lines of the same chats in JSON Lines would be.
        opening = [Line(number, 0, chat) for number, chat in enumerate(as_list(first), 1)]
    is_session, starts_with_message = pi.is_header(opening[0].value), is_message(first)
    lines = chain(iter(opening), values)
    del opening, first
    if is_session:
        yield _session(lines)
    elif starts_with_message:
        yield _messages(lines)
    else:
        for line in lines:
            yield Saved(layout, line.number, line.value, line.fault, share_read=file.tell() / size)


def _within_one_chat(lines: Iterator[Line]) -> Iterator[Line]:
    size = 0
    for line in lines:
        own = line.size if isinstance(line.size, int) else size_of(line.size)
        # So that a file of nothing but faults is bounded too.
        check_document_size(size := size + max(own, SIZE_OF_AN_EVENT))
        yield Line(line.number, own, line.value, line.fault, line.is_torn)


def _session(lines: Iterator[Line]) -> Saved:
    """pi passes over a line that is no JSON, and goes on writing after it."""
    whole: list[Line] = []
    torn: list[Line] = []
    last = 0
    for line in _within_one_chat(lines):
        last = line.number
        if line.fault:
            if not line.is_torn:
                raise InvalidInput(f"line {line.number}: {line.fault}")
            torn.append(line)
            continue
        if whole and pi.is_header(line.value):
            raise InvalidInput(f"line {line.number}: a second pi session starts in this file")
        whole.append(line)
    return _one_chat(whole, _note_on(torn, last))


def _messages(lines: Iterator[Line]) -> Saved:
    """Only the last line may be torn: without an earlier one, the rest would be misread."""
    whole: list[Line] = []
    note = None
    for line in _within_one_chat(lines):
        if isinstance(line.fault, CutShort) and not next(lines, None):
            note = _note_on([line], line.number)
        elif line.fault or not is_message(line.value):
            cause = line.fault or "it is no message, in a file that has one message a line"
            raise InvalidInput(f"line {line.number}: {cause}")
        else:
            whole.append(line)
    for key in _CHAT_KEYS:
        named = {as_text(line.value.get(key)) for line in whole if "role" in line.value} - {""}
        if len(named) > 1:
            raise InvalidInput(
                f"its messages belong to {len(named)} chats, by their {key!r}; "
                "give each chat a line or a file of its own"
            )
    return _one_chat(whole, note)


def _one_chat(whole: list[Line], note: str | None) -> Saved:
    numbers = tuple(line.number for line in whole)
    return Saved(Layout.MESSAGE_A_LINE, 1, [line.value for line in whole], None, note, numbers)


def _note_on(torn: list[Line], last: int) -> str | None:
    if not torn:
        return None
    first = torn[0].number
    if first == last and isinstance(torn[0].fault, CutShort):
        return f"line {first} was cut short; the chat was read up to it"
    if len(torn) == 1:
        return f"line {first} is torn ({torn[0].fault}); the chat was read without it"
    return f"{len(torn):,} lines are torn, from line {first} on; the chat was read without them"

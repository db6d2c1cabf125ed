"""The JSON values in a file, one at a time, whether it is JSON or JSON Lines."""

import codecs
import io
import json
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import count, islice
from typing import Any, BinaryIO

import msgspec

from ...domain.errors import InvalidInput, TooLarge
from ...domain.limits import MAX_DOCUMENT_SIZE, MIB
from ...domain.size import SIZE_OF_A_MARK, size_of
from ..plain_json import check_document_size, too_deep
from .shapes import lists_chats

# Not strict, so that a raw NUL or tab inside a string is read as written.
_DECODER = json.JSONDecoder(strict=False)
_ARRAY_OF_CHATS = re.compile(rb"\s*\[\s*[{[]")
# What it takes to know where an item of an array lies.
_BYTES_AN_ITEM = 48


class CutShort(InvalidInput):
    """The value stops where a crash or a failed copy might have left it."""


@dataclass(frozen=True, slots=True)
class Line:
    """A value and where it starts. One that is no JSON has a `fault` in its place."""

    number: int
    # Of a short line, which cannot reach the limit alone, its text: few need measuring.
    size: int | bytes
    value: Any = None
    fault: InvalidInput | None = None
    # The fault is in its syntax, and not in its encoding or a limit alone.
    is_torn: bool = False
    # Of an array that is too large to parse at once: its chats, to `parse` one at a time.
    chats: Sequence[msgspec.Raw] = ()


def read_values(file: BinaryIO) -> Iterator[Line]:
    encoding = json.detect_encoding(file.read(4))
    file.seek(0)
    # Bad UTF-8 is carried along to its own line, so that it costs no other.
    errors = "surrogateescape" if encoding.startswith("utf-8") else "surrogatepass"
    text = io.TextIOWrapper(file, encoding, errors)
    last = 0
    try:
        for line in _values_in(text, errors):
            last = line.number
            yield line
    except UnicodeDecodeError as error:
        fault = _undecodable(error)
        if not isinstance(fault, CutShort):
            raise fault from None
        yield Line(last + 1, 0, fault=fault, is_torn=True)
    finally:
        # The file is the caller's to close.
        if not file.closed:
            text.detach()


def _values_in(text: io.TextIOBase, errors: str) -> Iterator[Line]:
    """No text is kept past its parsing: it can take as much memory as its value."""
    numbers = count(1)

    def gathered(read: Callable[[int], str], start: bytes = b"") -> bytes:
        """A line, or all the rest after a `start`. In a `str`, one emoji would widen all of it."""
        whole = io.BytesIO()
        whole.write(start)
        while piece := read(MIB):
            whole.write(piece.encode(errors=errors))
            check_document_size(whole.tell())
            if not start and piece.endswith("\n"):
                break
        return whole.getvalue()

    def next_filled() -> tuple[bytes, int]:
        """The next line that is not blank, or nothing at the end."""
        while _is_blank(line := gathered(text.readline)):
            next(numbers)
        return line, next(numbers)

    def opening() -> list[Line]:
        line, number = next_filled()
        if not line:
            return []
        first = parse(line, number)
        ahead = (
            [found for found in (next_filled(), next_filled()) if found[0]] if first.fault else []
        )
        others = [parse(*found) for found in ahead]
        # Within one document, whole values never follow each other without a comma.
        if all(isinstance(other.value, dict | list) for other in others):
            return [first, *others]
        del others
        last = number
        for other, at in ahead:
            line += b"\n" * (at - last - 1) + other
            last = at
        del ahead
        line = gathered(text.read, line)
        return [parse(line, number)]

    def next_value() -> Line | None:
        line, number = next_filled()
        return parse(line, number) if line else None

    yield from opening()
    yield from iter(next_value, None)


def _is_blank(line: bytes) -> bool:
    return line.isspace() or (len(line) < 80 and line.decode(errors="replace").isspace())


def parse(data: bytes, number: int) -> Line:
    # Files that were joined end to end carry a byte-order mark at each seam.
    data = data.removeprefix(codecs.BOM_UTF8)
    size = data if len(data) < MAX_DOCUMENT_SIZE // (4 * SIZE_OF_A_MARK) else size_of(data)
    try:
        check_document_size(size if isinstance(size, int) else 0)
    except TooLarge as error:
        return Line(number, len(data), fault=error.with_traceback(None), chats=_chats_in(data))
    try:
        return Line(number, size, msgspec.json.decode(data))
    except (ValueError, RecursionError) as error:
        # The forgiving parser needs all of it as one `str`.
        if len(data) > MAX_DOCUMENT_SIZE // 2 and not data.isascii():
            return Line(number, size, fault=InvalidInput(f"not valid JSON: {error}"), is_torn=True)
    try:
        text = data.decode(errors="surrogatepass")
    except UnicodeDecodeError as error:
        fault = _undecodable(error)
    else:
        return _forgiven(text, number, size)
    is_torn = _forgiven(data.decode("latin-1"), number, size).is_torn
    return Line(number, size, fault=fault, is_torn=is_torn)


def _chats_in(data: bytes) -> Sequence[msgspec.Raw]:
    if _ARRAY_OF_CHATS.match(data) and data.count(b",") * _BYTES_AN_ITEM < 2 * MAX_DOCUMENT_SIZE:
        with suppress(ValueError, RecursionError):
            chats = msgspec.json.decode(data, type=list[msgspec.Raw])
            first = bytes(chats[0])
            if size_of(first) <= MAX_DOCUMENT_SIZE and lists_chats([parse(first, 1).value]):
                return chats
    return ()


def _undecodable(error: UnicodeDecodeError) -> InvalidInput:
    cause = f"not valid {error.encoding.upper()} text"
    # A crash can cut the last line in the middle of a character.
    if error.reason in ("unexpected end of data", "truncated data"):
        return CutShort(f"{cause}: it ends within a character")
    near = error.object[max(error.start - 20, 0) : error.end + 20]
    return InvalidInput(f"{cause} near {near!r}; save the file as UTF-8")


def read_document_in(file: BinaryIO) -> Any:
    """The one value in a file."""
    lines = list(islice(read_values(file), 2))
    if len(lines) != 1:
        raise InvalidInput("expected one JSON document" if lines else "it is empty")
    if lines[0].fault:
        raise lines[0].fault
    return lines[0].value


def _forgiven(text: str, number: int, size: int | bytes) -> Line:
    try:
        return Line(number, size, _DECODER.decode(text))
    except json.JSONDecodeError as error:
        if error.msg.startswith("Unterminated") or not text[error.pos :].strip():
            fault = CutShort("the JSON ends too soon: it was cut short")
        else:
            where = f"line {number + error.lineno - 1}, column {error.colno}"
            kind = InvalidInput if text.endswith("\n") else CutShort
            fault = kind(f"not valid JSON at {where}: {error.msg}")
        return Line(number, size, fault=fault, is_torn=True)
    except RecursionError:
        fault = too_deep("the JSON")
    except ValueError:
        fault = TooLarge("the JSON holds a number with thousands of digits")
    return Line(number, size, fault=fault)

"""The JSON values in a file, one at a time, whether it is JSON or JSON Lines."""

import io
import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import count, islice
from typing import Any, BinaryIO

from ...domain.errors import InvalidInput, TooLarge
from ...domain.limits import MAX_DOCUMENT_SIZE, size_of
from ..plain_json import check_document_size, too_deep

# Not strict, so that a raw NUL or tab inside a string is read as written.
_DECODER = json.JSONDecoder(strict=False)
_UNDECODED = re.compile("[\udc80-\udcff]")


class CutShort(InvalidInput):
    """The value stops where a crash or a failed copy might have left it."""


@dataclass(frozen=True, slots=True)
class Line:
    """A value and where it starts. One that is no JSON has a `fault` in its place."""

    number: int
    size: int
    value: Any = None
    fault: InvalidInput | None = None
    # The fault is in its syntax, and not in its encoding or a limit alone.
    is_torn: bool = False


def read_values(file: BinaryIO) -> Iterator[Line]:
    encoding = json.detect_encoding(file.read(4))
    file.seek(0)
    # Bad UTF-8 is carried along to its own line, so that it costs no other.
    is_utf8 = encoding.startswith("utf-8")
    text = io.TextIOWrapper(file, encoding, "surrogateescape" if is_utf8 else "surrogatepass")
    last = 0
    try:
        for line in _values_in(text, _parse_utf8 if is_utf8 else _parse):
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


def _values_in(text: io.TextIOBase, parse: Callable[[str, int], Line]) -> Iterator[Line]:
    """No text is kept past its parsing: it can take as much memory as its value."""
    numbers = count(1)

    def next_filled() -> tuple[str, int]:
        """The next line that is not blank, or '' at the end."""
        while (line := text.readline(MAX_DOCUMENT_SIZE + 1)).isspace():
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
            line += "\n" * (at - last - 1) + other
            last = at
        del ahead
        line += text.read(max(MAX_DOCUMENT_SIZE + 1 - len(line), 0))
        return [parse(line, number)]

    def next_value() -> Line | None:
        line, number = next_filled()
        return parse(line, number) if line else None

    yield from opening()
    yield from iter(next_value, None)


def _parse_utf8(text: str, number: int) -> Line:
    check_document_size(len(text))
    try:
        if not text.isascii() and _UNDECODED.search(text):
            text = text.encode(errors="surrogateescape").decode(errors="surrogatepass")
    except UnicodeDecodeError as error:
        return Line(number, len(text), None, _undecodable(error), _parse(text, number).is_torn)
    return _parse(text, number)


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


def _parse(text: str, number: int) -> Line:
    check_document_size(size := size_of(text))
    try:
        # Files that were joined end to end carry a byte-order mark at each seam.
        return Line(number, size, _DECODER.decode(text.removeprefix("\ufeff")))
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

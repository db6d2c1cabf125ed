"""The JSON values in a file, one at a time, whether it is JSON or JSON Lines."""

import io
import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any, BinaryIO

from ...domain.errors import InvalidInput, TooLarge
from ...domain.limits import MAX_CHAT_BYTES, MIB
from ..plain_json import too_deep

# Not strict, so that a raw NUL or tab inside a string is read as written.
_DECODER = json.JSONDecoder(strict=False)
# What it means when the decoder stops at one of these.
_SLIPS = {
    ("`",): "remove the Markdown fence",
    ("//", "/*", "#"): "JSON has no comments",
    ("'", "\u201c", "\u201d"): "JSON takes only straight double quotes",
}


class CutShort(InvalidInput):
    """The value stops where a crash or a failed copy might have left it."""


@dataclass(frozen=True, slots=True)
class Line:
    """A value and where it starts. One that is no JSON has a `fault` in its place."""

    number: int
    size: int
    value: Any = None
    fault: InvalidInput | None = None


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
        yield Line(last + 1, 0, fault=fault)
    finally:
        # The file is the caller's to close.
        if not file.closed:
            text.detach()


def _values_in(text: io.TextIOBase, parse: Callable[[str, int], Line]) -> Iterator[Line]:
    numbered = enumerate(iter(lambda: text.readline(MAX_CHAT_BYTES + 1), ""), start=1)
    filled = ((number, line) for number, line in numbered if not line.isspace())
    for number, line in islice(filled, 1):
        first = parse(line, number)
        ahead = list(_up_to_two_filled(numbered)) if first.fault else []
        others = [parse(other, at) for at, other in ahead if not other.isspace()]
        # Within one document, whole values never follow each other without a comma.
        if all(isinstance(other.value, dict | list) for other in others):
            yield from (first, *others)
        else:
            start = "".join([line, *(other for _, other in ahead)])
            yield parse(start + text.read(max(MAX_CHAT_BYTES + 1 - len(start), 0)), number)
    for number, line in filled:
        yield parse(line, number)


def _parse_utf8(text: str, number: int) -> Line:
    check_chat_size(len(text))
    try:
        if not text.isascii():
            text = text.encode(errors="surrogateescape").decode(errors="surrogatepass")
    except UnicodeDecodeError as error:
        return Line(number, len(text), fault=_undecodable(error))
    return _parse(text, number)


def _undecodable(error: UnicodeDecodeError) -> InvalidInput:
    cause = f"not valid {error.encoding.upper()} text"
    # A crash can cut the last line in the middle of a character.
    if error.reason in ("unexpected end of data", "truncated data"):
        return CutShort(f"{cause}: it ends within a character")
    near = error.object[max(error.start - 20, 0) : error.end + 20]
    return InvalidInput(f"{cause} near {near!r}; save the file as UTF-8")


def _up_to_two_filled(lines: Iterator[tuple[int, str]]) -> Iterator[tuple[int, str]]:
    filled = 0
    for number, line in lines:
        yield number, line
        filled += not line.isspace()
        if filled == 2:
            return


def read_document_in(file: BinaryIO) -> Any:
    """The one value in a file."""
    lines = list(islice(read_values(file), 2))
    if len(lines) != 1:
        raise InvalidInput("expected one JSON document" if lines else "it is empty")
    if lines[0].fault:
        raise lines[0].fault
    return lines[0].value


def check_chat_size(characters: int) -> None:
    if characters > MAX_CHAT_BYTES:
        limit = f"the limit of {MAX_CHAT_BYTES // MIB} MiB"
        raise TooLarge(f"one chat, or one array of chats, is larger than {limit}")


def _parse(text: str, number: int) -> Line:
    check_chat_size(len(text))
    try:
        # Files that were joined end to end carry a byte-order mark at each seam.
        return Line(number, len(text), _DECODER.decode(text.removeprefix("\ufeff")))
    except json.JSONDecodeError as error:
        if error.msg.startswith("Unterminated") or not text[error.pos :].strip():
            fault = CutShort("the JSON ends too soon: it was cut short")
        else:
            where = f"line {number + error.lineno - 1}, column {error.colno}"
            kind = InvalidInput if text.endswith("\n") else CutShort
            fault = kind(f"not valid JSON at {where}: {_cause(error)}")
    except RecursionError:
        fault = too_deep("the JSON")
    except ValueError:
        fault = TooLarge("the JSON holds a number with thousands of digits")
    return Line(number, len(text), fault=fault)


def _cause(error: json.JSONDecodeError) -> str:
    before, after = error.doc[: error.pos].rstrip(), error.doc[error.pos :]
    if error.msg == "Extra data" and after.startswith(("{", "[")):
        return "a second value starts here; put each on one line of its own, as `jq -c` does"
    if before.endswith(",") and after.startswith(("}", "]")):
        return "trailing comma before it"
    return next((slip for starts, slip in _SLIPS.items() if after.startswith(starts)), error.msg)

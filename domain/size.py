"""The measure of the size limits: about the memory that JSON takes once parsed, known before."""

import re
from itertools import filterfalse

SIZE_OF_A_MARK = 96
SIZE_OF_AN_EVENT = 1024

_BYTES_AT_ONCE = 2**20
_BACKSLASH = ord("\\")
_ALL_BUT_MARKS = bytes(set(range(256)) - set(b"{[,:"))
# With these, UTF-8 starts the controls that the command line prints as six-byte escapes.
_MAY_BE_ESCAPED = b"\x7f\xc2\xe2"
_ALL_THAT_ADD_NOTHING = _ALL_BUT_MARKS.translate(None, _MAY_BE_ESCAPED)
# Such as a call's arguments, which get parsed in their turn.
_JSON_AS_TEXT = re.compile(rb'"[ \\nrt]*[{[][^"]*')
# By its first byte in UTF-8, the bytes that a character makes Python take for each in its text.
_WIDTHS = bytes(1 if byte < 0xC4 else 2 if byte < 0xF0 else 4 for byte in range(256))
_LATER_BYTES = bytes(range(0x80, 0xC0))
# Each kind of escape, and a first byte of the same width.
_ESCAPES = (
    (re.compile(rb"\\u00\w\w"), b"_"),
    (re.compile(rb"\\u[dD][89abAB]\w\w\\u\w{4}"), b"\xf0"),
    (re.compile(rb"\\u\w{4}"), b"\xe0"),
)


def size_of(json: bytes) -> int:
    size, start, span = len(json), 0, _BYTES_AT_ONCE
    while start < len(json):
        end = json.find(b'"', start + span) + 1 or len(json)
        # Every quote that is left opens or closes a text.
        if _BACKSLASH in (piece := json[start:end]):
            piece = piece.replace(b"\\\\", b"__").replace(b'\\"', b"__")
        if end < len(json) and piece.count(b'"') % 2:
            piece = piece[: piece.rfind(b'"')]
        size += _extra_in(piece)
        start += len(piece)
        span = _BYTES_AT_ONCE if piece else 2 * span
    return size


def size_once_exported(json: bytes) -> int:
    if json.isascii() and _MAY_BE_ESCAPED[0] not in json:
        return size_of(json)
    return size_of(json) + 5 * (len(json) - len(json.translate(None, _MAY_BE_ESCAPED)))


def at_most(json: bytes) -> int:
    """Never less than either size, and much quicker to find."""
    return 4 * len(json) + SIZE_OF_A_MARK * len(json.translate(None, _ALL_THAT_ADD_NOTHING))


def _extra_in(piece: bytes) -> int:
    if _BACKSLASH in piece and b"\\u" in piece:
        for escape, stand_in in _ESCAPES:
            piece = escape.sub(stand_in, piece)
    parts = piece.split(b'"')
    marked = b"".join(parts[::2] + _JSON_AS_TEXT.findall(piece))
    extra = SIZE_OF_A_MARK * len(marked.translate(None, _ALL_BUT_MARKS))
    if not piece.isascii():
        for text in filterfalse(bytes.isascii, parts):
            widths = text.translate(_WIDTHS, _LATER_BYTES)
            extra += len(widths) * (3 if 4 in widths else 2 in widths)
    return extra

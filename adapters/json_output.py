"""A record or a transcript as JSON, in pieces, so that a large one is never held twice."""

from collections.abc import Iterator

from msgspec import json

from ..domain.limits import MIB
from ..domain.values import JsonObject, as_list


def json_pieces(document: JsonObject) -> Iterator[bytes]:
    """A message a line, since indenting could take a record past the size that is imported."""
    piece = bytearray(b"{")
    for number, (key, value) in enumerate(document.items()):
        piece += b"%b%b:" % (b"," if number else b"", json.encode(key))
        if not (items := as_list(value)):
            piece += json.encode(value)
            continue
        for index, item in enumerate(items):
            piece += b",\n" if index else b"[\n"
            piece += json.encode(item)
            if len(piece) >= MIB:
                yield bytes(piece)
                piece.clear()
        piece += b"\n]"
    yield bytes(piece + b"}")

"""A record or a transcript as JSON, in pieces, so that a large one is never held twice."""

from collections.abc import Iterator

from msgspec import json

from ..domain.limits import MIB
from ..domain.values import JsonObject


def json_pieces(document: JsonObject) -> Iterator[bytes]:
    """A message a line, since indenting could take a record past the size that is imported."""
    others = {key: value for key, value in document.items() if key != "messages"}
    piece = bytearray(json.encode({**others, "messages": []}).removesuffix(b"]}"))
    for index, message in enumerate(document["messages"]):
        piece += b",\n" if index else b"\n"
        piece += json.encode(message)
        if len(piece) >= MIB:
            yield bytes(piece)
            piece.clear()
    yield bytes(piece + b"\n]}")

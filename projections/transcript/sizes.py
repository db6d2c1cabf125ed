"""A cautious estimate of a message's tokens, and a shorter message in place of a huge one."""

from msgspec import json
from msgspec.structs import replace

from ...domain import wording
from ...domain.messages import Message
from ...domain.parts import Media, Part, Text, Thinking, ToolCall, ToolResult, text
from .words import as_words

# Tokenizers give English about four bytes a token, and Chinese or JSON about three.
BYTES_A_TOKEN = 3
_TOKENS_A_PART = 8
# Not the id's own length: whether it has an alias depends on messages that a cut leaves unread.
_BYTES_AN_ID = 30
# Providers scale an image down, to about this many at their usual detail.
_TOKENS_AN_IMAGE = 1600
# Most of a PDF's bytes are not its text.
_BYTES_A_TOKEN_IN_FILES = 16


def tokens_in(parts: list[Part]) -> int:
    return sum(map(_tokens, parts))


def _tokens(part: Part) -> int:
    match part:
        case Text() | Thinking():
            size = len(part.text) if part.text.isascii() else len(part.text.encode())
        case ToolCall():
            size = _BYTES_AN_ID + len(part.name) + len(json.encode(part.arguments))
        case ToolResult():
            size = _BYTES_AN_ID + BYTES_A_TOKEN * tokens_in(part.parts)
        case Media():
            return max(
                _TOKENS_AN_IMAGE, len(part.data) // _BYTES_A_TOKEN_IN_FILES * (not part.is_image)
            )
        case _:
            size = len(json.encode(part.block))
    return _TOKENS_A_PART + size // BYTES_A_TOKEN


def within(message: Message, most: int) -> Message:
    """With its largest parts cut in the middle until it has about `most` tokens."""
    parts = _shared_out(message.parts, most)
    return message if parts is message.parts else replace(message, parts=parts)


def _shared_out(parts: list[Part], most: int) -> list[Part]:
    sizes = list(map(_tokens, parts))
    if sum(sizes) <= most:
        return parts
    # Small parts stay whole, and the large ones share what they leave.
    share, room = most, most
    for count, size in enumerate(sorted(sizes)):
        share = room // (len(sizes) - count)
        if size > share:
            break
        room -= size
    cut = (
        _cut(part, share) if size > share else part for part, size in zip(parts, sizes, strict=True)
    )
    return [part for part in cut if part]


def _cut(part: Part, most: int) -> Part | None:
    match part:
        case Thinking():
            return None
        case ToolResult():
            return replace(part, parts=_shared_out(part.parts, most - 3 * _TOKENS_A_PART))
        case ToolCall():
            written = cut_in_the_middle(json.encode(part.arguments).decode(), most // 2)
            return replace(part, arguments={wording.UNPARSED_ARGUMENTS: written})
        case _:
            return text(cut_in_the_middle(as_words(part), most - _TOKENS_A_PART))


def cut_in_the_middle(words: str, most: int) -> str:
    encoded, note = words.encode(), len(wording.cut_here(len(words)))
    end = max(most * BYTES_A_TOKEN - note, 0) // 2
    if len(encoded) <= 2 * end + note:
        return words
    head, tail = (
        half.decode(errors="ignore") for half in (encoded[:end], encoded[len(encoded) - end :])
    )
    return head + wording.cut_here(len(words) - len(head) - len(tail)) + tail

"""Parts that a provider cannot take, as text."""

from ...domain import wording
from ...domain.parts import Part, Text
from ...domain.values import as_object, as_text, text_of

_NAMING_KEYS = ("title", "filename", "name", "tool_name", "url", "mimeType", "media_type")
_LONGEST_NAME = 200


def as_words(part: Part) -> str:
    """The part's own words, or else a note that says what stood there."""
    if type(part) is Text:
        return part.text
    block = part.block
    kind = as_text(block.get("type"))
    inner = as_object(block.get("source") or block.get("tool") or block.get(kind))
    words = (
        as_text(block.get("text"))
        or as_text(block.get("refusal"))
        or text_of(block.get("content"))
        or text_of(inner.get("data" if inner.get("type") == "text" else "content"))
    )
    if words.strip():
        return words
    names = (as_text(holder.get(key)) for holder in (block, inner) for key in _NAMING_KEYS)
    return wording.left_out(kind[:_LONGEST_NAME], next(filter(None, names), "")[:_LONGEST_NAME])

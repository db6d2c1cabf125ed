"""Single parts, put in the form that `fold.py` promises."""

import re
from typing import Any

from ...domain import wording
from ...domain.arguments import unwrapped
from ...domain.parts import Media, Part, Text, Thinking, ToolCall, media, parts_of, text
from ...domain.values import JsonObject, as_object, without
from .words import as_words

_is_call_id = re.compile(r"[A-Za-z0-9_-]{1,40}").fullmatch
_is_tool_name = re.compile(r"[A-Za-z0-9_-]{1,64}").fullmatch
_UNSAFE = re.compile(r"[^A-Za-z0-9_-]")
# The types that providers take, by how their base64 starts.
_IMAGE_TYPES = {
    "/9j/": "image/jpeg",
    "iVBO": "image/png",
    "R0lG": "image/gif",
    "UklG": "image/webp",
}
_ENVELOPE = ("role", "id", "timestamp", "customType", "display", "details")


def usable(parts: list[Part]) -> list[Part]:
    """With no blank text, and no image that providers refuse."""
    return [
        _image(part) if type(part) is Media and part.is_image else part
        for part in parts
        if type(part) is not Text or (part.text and not part.text.isspace())
    ]


def said_in(message: JsonObject) -> list[Part]:
    """What anyone but the model wrote. A call or thinking there is neither, so is only named."""
    return [
        text(as_words(part)) if type(part) is ToolCall or type(part) is Thinking else part
        for part in usable(parts_of(message.get("content")))
    ]


def noted_in(message: JsonObject) -> list[Part]:
    """A message of an unknown role may keep what it says in any field."""
    return said_in(
        message if "content" in message else {"content": without(message, *_ENVELOPE) or None}
    )


def _image(image: Media) -> Part:
    if image.file_id or image.url.startswith(("http://", "https://")):
        return image
    # A provider may refuse an image that is not of its declared type.
    media_type = _IMAGE_TYPES.get(image.data[:4], image.media_type)
    if not image.data or media_type not in _IMAGE_TYPES.values():
        return text(wording.left_out("image", image.media_type[:200]))
    if media_type == image.block.get("mimeType"):
        return image
    return media(media_type, data=image.data)


def usable_call(call: ToolCall, position: int, used_ids: set[str]) -> ToolCall:
    """Adds the id that it gives the call to `used_ids`."""
    call_id, name, arguments = call.id, call.name, call.arguments
    if call_id in used_ids or not _is_call_id(call_id):
        call_id = _alias(call_id, position, used_ids)
    used_ids.add(call_id)
    if not _is_tool_name(name):
        name = _UNSAFE.sub("_", name[:64]) or wording.UNNAMED_TOOL
    if type(arguments) is not dict:
        arguments = {"input": arguments} if call.block.get("freeform") else as_arguments(arguments)
    return ToolCall(call_id, name, arguments, call.block)


def _alias(call_id: str, position: int, used_ids: set[str]) -> str:
    stem = f"{_UNSAFE.sub('_', call_id[:20]) or 'call'}_{position}"
    alias, tries = stem, 0
    while alias in used_ids:
        tries += 1
        alias = f"{stem}_{tries}"
    return alias


def as_arguments(written: Any) -> JsonObject:
    meant = unwrapped(unwrapped(written))
    if meant in (None, "", {}):
        return {}
    return as_object(meant) or {wording.UNPARSED_ARGUMENTS: written}

"""What a message is made of, in every format.

Each part keeps `block`, the JSON that the log holds for it, with whatever its provider needs
back. `part_of` is the one reader of such blocks, and it accepts any, however odd.
"""

import re
from collections.abc import Callable, Iterable
from typing import Any, TypeAlias

from msgspec import Struct

from .values import JsonObject, as_object, as_text, spelled_out

# Where Chat Completions servers put reasoning text. A block may name one as its signature.
REASONING_FIELDS = ("reasoning_content", "reasoning", "reasoning_text")
PDF = "application/pdf"
# Set on the block of an imported call that waits for a person.
AWAITS_APPROVAL = "awaitsApproval"

_DATA_URL = re.compile(r"data:([\w.+-]+/[\w.+-]+);base64,")


class Text(Struct, frozen=True, gc=False):
    text: str
    block: JsonObject


class Thinking(Struct, frozen=True, gc=False):
    """The model's. Only the API that wrote it can check its signature."""

    text: str
    block: JsonObject
    # Redacted thinking has its data here.
    signature: str = ""
    is_redacted: bool = False
    # The one of `REASONING_FIELDS` that it came in, if any.
    field: str = ""


class ToolCall(Struct, frozen=True, gc=False):
    """Anything that the host must answer. `arguments` is as the model wrote it."""

    id: str
    name: str
    arguments: Any
    block: JsonObject


class ToolResult(Struct, frozen=True, gc=False):
    """Its `block` is a whole `toolResult` message."""

    call_id: str
    name: str
    parts: "list[Part]"
    is_error: bool
    block: JsonObject
    position: int = 0


class Media(Struct, frozen=True, gc=False):
    """An image or a file, given by one of `data` (base64), `url` and `file_id`."""

    is_image: bool
    block: JsonObject
    # Empty if it is not known.
    media_type: str = ""
    data: str = ""
    url: str = ""
    file_id: str = ""
    name: str = ""

    @property
    def link(self) -> str:
        """Its address, or its data as one."""
        return f"data:{self.media_type};base64,{self.data}" if self.data else self.url


class Opaque(Struct, frozen=True, gc=False):
    """A provider's own block, such as the use of a tool that the provider runs itself."""

    type: str
    block: JsonObject


Part: TypeAlias = Text | Thinking | ToolCall | ToolResult | Media | Opaque


def text(words: str, **own: Any) -> Text:
    return Text(words, {"type": "text", "text": words, **own})


def thinking(words: str, signature: str = "", **own: Any) -> Thinking:
    signed = {"thinkingSignature": signature} if signature else {}
    return _thinking({"type": "thinking", "thinking": words, **signed, **own})


def tool_call(call_id: str, name: str, arguments: Any, own: JsonObject | None = None) -> ToolCall:
    block = {"type": "toolCall", "id": call_id, "name": name, "arguments": arguments}
    return ToolCall(call_id, name, arguments, own | block if own else block)


def tool_result(
    call_id: str, name: str, parts: list[Part], *, is_error: bool, own: JsonObject | None = None
) -> ToolResult:
    block = {
        "role": "toolResult",
        "toolCallId": call_id,
        "toolName": name,
        "content": [part.block for part in parts],
        "isError": is_error,
    }
    return ToolResult(call_id, name, parts, is_error, own | block if own else block)


def media(
    media_type: str, *, data: str = "", url: str = "", name: str = "", own: JsonObject | None = None
) -> Media:
    """`url` may be a data URL. For a link of unknown type, `image/*` still says that it is one."""
    if inline := _DATA_URL.match(url):
        media_type, data, url = inline[1], url[inline.end() :], ""
    if data and media_type.startswith("image/"):
        return _image({**(own or {}), "type": "image", "data": data, "mimeType": media_type})
    given = {"mimeType": media_type, "data": data, "url": url, "name": name}
    return _any_media({**(own or {}), "type": "media", **{k: v for k, v in given.items() if v}})


def parts_of(content: Any) -> list[Part]:
    """A message's content, which should be a text or a list of blocks."""
    if type(content) is list:
        return list(map(part_of, content))  # pyright: ignore[reportUnknownArgumentType]
    words = spelled_out(content)
    return [Text(words, {"type": "text", "text": words})] if words else []


def part_of(given: Any) -> Part:
    block: JsonObject = given if type(given) is dict else {}  # pyright: ignore[reportUnknownVariableType]
    kind = block.get("type")
    if kind == "text":
        words = block.get("text")
        return Text(words if type(words) is str else spelled_out(words), block)
    if type(kind) is not str:
        return text(spelled_out(given))
    read = _READERS.get(kind)
    return (read and read(block)) or Opaque(kind, block)


def call_of(block: JsonObject) -> ToolCall:
    call_id, name = as_text(block.get("id")), as_text(block.get("name"))
    return ToolCall(call_id, name, block.get("arguments"), block)


def result_of(block: JsonObject) -> ToolResult:
    call_id, name = as_text(block.get("toolCallId")), as_text(block.get("toolName"))
    return ToolResult(
        call_id, name, parts_of(block.get("content")), bool(block.get("isError")), block
    )


def words_in(parts: Iterable[Part]) -> str:
    return "\n".join([part.text for part in parts if type(part) is Text])


def _thinking(block: JsonObject) -> Thinking:
    words, signature = as_text(block.get("thinking")), as_text(block.get("thinkingSignature"))
    if block["type"] == "redacted_thinking" or block.get("redacted"):
        return Thinking(words, block, as_text(block.get("data")) or signature, is_redacted=True)
    if signature in REASONING_FIELDS:
        return Thinking(words, block, field=signature)
    return Thinking(words, block, signature if signature.strip() else "")


# Media stays on the log as it came, so there are several spellings to read.
def _media(
    block: JsonObject, media_type: Any, data: Any, url: Any, file_id: Any, name: Any
) -> Media:
    media_type, data, url = as_text(media_type), as_text(data), as_text(url)
    if inline := _DATA_URL.match(url):
        media_type, data, url = inline[1], url[inline.end() :], ""
    is_image = block["type"] in ("image", "image_url") or media_type.startswith("image/")
    return Media(is_image, block, media_type, data, url, as_text(file_id), as_text(name))


def _any_media(block: JsonObject) -> Media:
    return _media(block, *map(block.get, ("mimeType", "data", "url", "fileId", "name")))


def _sourced(block: JsonObject, usual_type: str = "") -> Media:
    get = as_object(block.get("source")).get
    media_type = get("media_type", usual_type)
    return _media(block, media_type, get("data"), get("url"), get("file_id"), block.get("title"))


def _image(block: JsonObject) -> Media:
    return _sourced(block) if "source" in block else _any_media(block)


def _document(block: JsonObject) -> Media | None:
    is_file = as_object(block.get("source")).get("type") in ("base64", "url", "file")
    return _sourced(block, PDF) if is_file else None


def _image_url(block: JsonObject) -> Media:
    return _media(block, "", "", as_object(block.get("image_url")).get("url"), "", "")


def _file(block: JsonObject) -> Media:
    get = as_object(block.get("file")).get
    return _media(block, "", "", get("file_data"), get("file_id"), get("filename"))


def _audio(block: JsonObject) -> Media:
    get = as_object(block.get("input_audio")).get
    media_type = "audio/wav" if get("format") == "wav" else "audio/mpeg"
    return _media(block, media_type, get("data"), "", "", "")


_READERS: dict[str, Callable[[JsonObject], Part | None]] = {
    "toolCall": call_of,
    "thinking": _thinking,
    "redacted_thinking": _thinking,
    "image": _image,
    "media": _any_media,
    "document": _document,
    "image_url": _image_url,
    "file": _file,
    "input_audio": _audio,
}

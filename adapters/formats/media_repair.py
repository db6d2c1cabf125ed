"""Images that a provider would refuse, mended where they stand, in any format."""

from collections.abc import Iterator
from typing import Any, cast

from msgspec.structs import replace

from ...domain import wording
from ...domain.messages import Message
from ...domain.parts import Media
from ...domain.photos import Photo
from ...domain.values import JsonObject, as_object
from ...projections.pictures import fitted, written_note
from ...projections.transcript.plan import media_in
from .base import Format, Note

# Each container on the way to a value, with the key that leads on.
_Path = list[tuple[Any, Any]]
_TYPE_KEYS = ("mimeType", "mime_type", "media_type", "mediaType", "contentType")
_STANDARD = str.maketrans("-_", "+/", "=")


def mend_media(
    written_in: Format, items: list[JsonObject], read: list[list[Message]], note: Note
) -> None:
    """`read` has the messages of each item. Past the provider's count, the oldest images go."""
    images = [
        (item, part)
        for item, messages in zip(items, read, strict=True)
        for message in messages
        for part in media_in(message.parts)
        if part.is_image and part.data
    ]
    if not images:
        return
    limits, room, kept = written_in.media, written_in.media.total_bytes, 0
    if len(images) <= limits.few:
        limits = replace(limits, side=max(limits.side, limits.side_of_few))
    for item, image in reversed(images):
        if image.media_type in limits.unchecked_types:
            continue
        photo, words = fitted(image.data, limits), wording.BAD_IMAGE
        if photo and (kept == limits.count or len(photo.data) > room):
            photo, words = None, wording.left_out("image", "")
        if photo:
            room, kept = room - len(photo.data), kept + 1
            is_same = _standard(photo.data) == _standard(image.data)
            if is_same and (photo.media_type == image.media_type or not limits.checks_type):
                continue
        paths = list(_paths_to(image, item, []))
        if not paths:
            continue
        path = paths[-1]
        if photo is None and _put_words(written_in, path, words):
            note(item, "put a note in place of an image that its provider would refuse")
        else:
            _put_image(path, photo or written_note(words))
            note(item, "replaced an image with one that its provider takes")


def _standard(data: str) -> str:
    return data.translate(_STANDARD)


def _paths_to(image: Media, value: Any, path: _Path) -> Iterator[_Path]:
    if type(value) is str:
        data = value.partition(",")[2] if value.startswith("data:") else value
        if data and _standard(data) == _standard(image.data):
            yield path
    elif type(value) in (dict, list):
        for key, inner in as_object(value).items() or enumerate(cast("list[Any]", value)):
            yield from _paths_to(image, inner, [*path, (value, key)])


def _put_words(written_in: Format, path: _Path, words: str) -> bool:
    """False where the format has no place for text."""
    for depth in reversed(range(1, len(path))):
        blocks, index = path[depth]
        if type(index) is int:
            keys = [key for _, key in path[:depth] if type(key) is str]
            block = written_in.text_block(words, keys)
            may_be_result = keys == [written_in.blocks_key]
            if block is None or (may_be_result and written_in.is_result(as_object(blocks[index]))):
                return False
            blocks[index] = block
            return True
    return False


def _put_image(path: _Path, photo: Photo) -> None:
    holder, key = path[-1]
    is_url = holder[key].startswith("data:")
    holder[key] = f"data:{photo.media_type};base64,{photo.data}" if is_url else photo.data
    for around in (as_object(container) for container, _ in path[-2:]):
        around.update({key: photo.media_type for key in _TYPE_KEYS if key in around})
        if "format" in around and "source" in around:
            around["format"] = photo.media_type.partition("/")[2]

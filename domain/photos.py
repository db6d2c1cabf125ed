"""A learner's photos, as a message holds them."""

from collections.abc import Sequence

from msgspec import Struct

from .parts import media, text
from .values import JsonObject

# A message's first key, which describes the images that end it.
PHOTOS = "photos"


class Photo(Struct, frozen=True):
    media_type: str
    # In base64.
    data: str
    width: int
    height: int


def with_photos(message: JsonObject, photos: Sequence[Photo]) -> JsonObject:
    """Their bytes come last, so that a reader who has no use for them can stop early."""
    if not photos:
        return message
    rest = dict(message)
    words = rest.pop("content")
    parts = [text(words)] if words.strip() else []
    parts += [media(photo.media_type, data=photo.data) for photo in photos]
    described = [{"mimeType": p.media_type, "width": p.width, "height": p.height} for p in photos]
    stamps = {"id": "", "timestamp": 0}
    return {PHOTOS: described, **rest, **stamps, "content": [part.block for part in parts]}

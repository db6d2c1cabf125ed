"""A learner's photos on their way in, and on their way back out."""

import base64
from collections.abc import Iterable

from msgspec import Struct

from ...domain.errors import InvalidInput, UnknownImage
from ...domain.inputs import Image, Input, TextInput, ThinkingInput
from ...domain.parts import Media
from ...domain.photos import Photo
from ...projections.pictures import MediaLimits, fitted, remade

# Anthropic scales an image down to this side, and OpenAI to less. A chat has room for 100 at least.
_STORED = MediaLimits(side=1568, image_bytes=400_000)


class ImageFile(Struct, frozen=True):
    """Its type is always that of a JPEG, PNG, WebP or GIF image."""

    content: bytes
    mime_type: str


def photos_in(given: Input) -> list[Photo]:
    """This decodes them, so call it before a transaction, and never on an event loop."""
    return list(_remade(given.images)) if isinstance(given, TextInput | ThinkingInput) else []


def _remade(images: list[Image]) -> Iterable[Photo]:
    for index, image in enumerate(images):
        # A browser's `FileReader` gives a data URL.
        data = image.data.partition(",")[2] if image.data.startswith("data:") else image.data
        try:
            yield remade(data, _STORED)
        except InvalidInput as error:
            named = f"images.{index} ({image.mime_type!r})"
            raise type(error)(f"invalid input: {named}: {error}") from None


def file_of(image: Media) -> ImageFile:
    """An imported image can be anything, whatever type it claims."""
    picture = fitted(image.data, MediaLimits())
    if picture is None:
        raise UnknownImage("that image does not decode")
    return ImageFile(base64.b64decode(picture.data), picture.media_type)

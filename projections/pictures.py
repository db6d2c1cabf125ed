"""Whether an image decodes, and a smaller one in place of one that is too large."""

import base64
import io
import re
from collections.abc import Generator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from msgspec import Struct

from ..domain.errors import InvalidInput, TooLarge
from ..domain.photos import Photo

if TYPE_CHECKING:
    from PIL.Image import Image

# Those of a 64-megapixel camera. Decoded, that is 260 MB, though a JPEG is scaled as it is read.
MOST_PIXELS = 65_000_000
_TYPES = {"JPEG": "image/jpeg", "PNG": "image/png", "GIF": "image/gif", "WEBP": "image/webp"}
_OTHER_TYPES = re.compile(
    rb"(?P<AVIF>....ftypavi)|(?P<HEIC>....ftyp(?:he|mif1|msf1))|(?P<TIFF>II\*\0|MM\0\*)"
    rb"|(?P<PDF>%PDF)|(?P<BMP>BM....\0\0\0\0)|(?P<SVG>.{0,400}<svg)",
    re.DOTALL,
)
_QUALITIES = (85, 70)


class MediaLimits(Struct, frozen=True):
    """What a provider takes. Bytes are those of the base64. These defaults are Anthropic's."""

    # Its limit once a request has over 20 images, since an image must always render alike.
    side: int = 2000
    image_bytes: int = 5_000_000
    count: int = 100
    # Of 32 MB for a whole request.
    total_bytes: int = 24_000_000
    types: frozenset[str] = frozenset(_TYPES.values())
    # The rest is for `repair`, which changes only what would be refused.
    few: int = 20
    side_of_few: int = 8000
    # It refuses an image that is not of its declared type.
    checks_type: bool = True
    # It takes these, but we cannot decode them.
    unchecked_types: frozenset[str] = frozenset()


def fitted(data: str, limits: MediaLimits) -> Photo | None:
    """The same data if it is within the limits, and None if it does not decode."""
    try:
        content = _decoded(data)
        with _opened(content) as image:
            # A JPEG with several pictures has a format name of its own.
            media_type, size = _TYPES.get(image.format or "", "image/jpeg"), image.size
            data = base64.b64encode(content).decode()
            is_moving = media_type != "image/jpeg" and getattr(image, "is_animated", False)
            is_large = max(size) > limits.side or len(data) > limits.image_bytes
            if is_large or is_moving or media_type not in limits.types:
                return _shrunk(image, limits)
            image.draft(None, (1, 1))
            image.load()
            return Photo(media_type, data, *size)
    except InvalidInput:
        return None


def decodes(data: str) -> bool:
    try:
        with _opened(_decoded(data)) as image:
            image.draft(None, (1, 1))
            image.load()
    except InvalidInput:
        return False
    return True


def remade(data: str, limits: MediaLimits) -> Photo:
    """Only its pixels, upright and within the limits. Raises `InvalidInput`, naming the cause."""
    with _opened(_decoded(data)) as image:
        return _shrunk(image, limits)


def written_note(words: str) -> Photo:
    """For a place that takes nothing but an image."""
    from PIL import Image, ImageDraw

    note = Image.new("RGB", (400, 40), "white")
    ImageDraw.Draw(note).text((10, 14), words, "black")
    return _shrunk(note, MediaLimits())


def _decoded(data: str) -> bytes:
    try:
        return base64.b64decode(data.replace("-", "+").replace("_", "/") + "==")
    except ValueError:
        raise InvalidInput("its data is not base64") from None


@contextmanager
def _opened(content: bytes) -> Generator["Image"]:
    # Imported late, since most chats have no image.
    from PIL import Image

    too_large = TooLarge(f"it has more pixels than the limit of {MOST_PIXELS:,}")
    if other := _OTHER_TYPES.match(content):
        raise InvalidInput(f"{other.lastgroup} is not supported: send JPEG, PNG, WebP or GIF")
    try:
        with Image.open(io.BytesIO(content), formats=list(_TYPES)) as image:
            if image.width * image.height > MOST_PIXELS:
                raise too_large
            yield image
    except (TooLarge, Image.DecompressionBombError, Image.DecompressionBombWarning):
        raise too_large from None
    except MemoryError:
        raise
    except Exception:  # Its decoders' errors share no base class.
        raise InvalidInput("it does not decode as a whole JPEG, PNG, WebP or GIF image") from None


def _shrunk(image: "Image", limits: MediaLimits) -> Photo:
    """A drawing stays a PNG if that fits."""
    attempts = [("PNG", 0)] * (image.format in ("PNG", "GIF")) + [("JPEG", q) for q in _QUALITIES]
    flat = _flattened(image, limits.side)
    while True:
        for kind, quality in attempts:
            saved = io.BytesIO()
            flat.save(saved, kind, quality=quality)
            data = base64.b64encode(saved.getvalue()).decode()
            if len(data) <= limits.image_bytes:
                return Photo(_TYPES[kind], data, *flat.size)
        attempts = attempts[-1:]
        flat.thumbnail((flat.width * 3 // 4 + 1, flat.height * 3 // 4 + 1))


def _flattened(image: "Image", side: int) -> "Image":
    """A new image, so it has no metadata. What was transparent is white, as paper is."""
    from PIL import Image, ImageOps

    scale = min(side / max(image.size), 1)
    image.draft(None, (int(image.width * scale) or 1, int(image.height * scale) or 1))
    if image.mode.startswith("I"):
        # Converting 16 bits would clip them, and not scale them.
        image = image.point(lambda value: value * (1 / 256)).convert("L")  # pyright: ignore[reportUnknownMemberType]
    # Converting comes first where scaling would drop thin lines, or blur a colour that is a mask.
    if image.mode in ("1", "P") or "transparency" in image.info:
        image = image.convert("RGBA")
    image.thumbnail((side, side))
    layers = ImageOps.exif_transpose(image).convert("RGBA")
    flat = Image.new("RGB", layers.size, "white")
    flat.paste(layers, mask=layers)
    return flat

"""Whether an image decodes, and a smaller one in place of one that is too large."""

import base64
import io
from typing import TYPE_CHECKING

from msgspec import Struct

if TYPE_CHECKING:
    from PIL.Image import Image

# Above a phone's largest pictures. Decoded, that is 480 MB, though a JPEG is scaled as it is read.
MOST_PIXELS = 120_000_000
_TYPES = {"JPEG": "image/jpeg", "PNG": "image/png", "GIF": "image/gif", "WEBP": "image/webp"}
_QUALITY = 85


class MediaLimits(Struct, frozen=True):
    """What a provider takes. Bytes are those of the base64. These defaults are Anthropic's."""

    # Its limit once a request has over 20 images, since an image must always render alike.
    side: int = 2000
    image_bytes: int = 5_000_000
    count: int = 100
    # Of 32 MB for a whole request.
    total_bytes: int = 24_000_000
    types: frozenset[str] = frozenset(_TYPES.values())


class Picture(Struct, frozen=True):
    media_type: str
    data: str


def fitted(data: str, limits: MediaLimits) -> Picture | None:
    """The same data if it is within the limits, and None if it does not decode."""
    # Imported late, since most chats have no image.
    from PIL import Image

    try:
        content = base64.b64decode(data.replace("-", "+").replace("_", "/") + "==")
        with Image.open(io.BytesIO(content), formats=list(_TYPES)) as image:
            if image.width * image.height > MOST_PIXELS:
                return None
            # A JPEG with several pictures has a format name of its own.
            media_type = _TYPES.get(image.format or "", "image/jpeg")
            data = base64.b64encode(content).decode()
            is_moving = media_type != "image/jpeg" and getattr(image, "is_animated", False)
            is_large = max(image.size) > limits.side or len(data) > limits.image_bytes
            if is_large or is_moving or media_type not in limits.types:
                return shrunk(image, limits)
            image.draft(None, (1, 1))
            image.load()
            return Picture(media_type, data)
    except Exception:  # Its decoders' errors share no base class.
        return None


def shrunk(image: "Image", limits: MediaLimits) -> Picture:
    """Upright, without metadata, and within the limits. A drawing stays a PNG if that fits."""
    from PIL import Image, ImageOps

    side, is_drawing = limits.side, image.format in ("PNG", "GIF")
    image.draft(None, (side, side))
    layers = ImageOps.exif_transpose(image).convert("RGBA")
    layers.thumbnail((side, side))
    flat = Image.new("RGB", layers.size, "white")
    flat.paste(layers, mask=layers)
    while True:
        saved = io.BytesIO()
        flat.save(saved, "PNG" if is_drawing else "JPEG", quality=_QUALITY)
        data = base64.b64encode(saved.getvalue()).decode()
        if len(data) <= limits.image_bytes:
            return Picture("image/png" if is_drawing else "image/jpeg", data)
        if not is_drawing:
            flat.thumbnail((flat.width * 3 // 4 + 1, flat.height * 3 // 4 + 1))
        is_drawing = False

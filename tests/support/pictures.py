"""Real images, as a record's blocks."""

import base64
import io
import random

from PIL import Image


def picture(width=2, height=2, kind="PNG", *, noisy=False, **options):
    image = Image.new("RGB", (width, height), "teal")
    if noisy:
        image.frombytes(random.Random(width).randbytes(3 * width * height))
    saved = io.BytesIO()
    image.save(saved, kind, **options)
    data = base64.b64encode(saved.getvalue()).decode()
    return {"type": "image", "data": data, "mimeType": f"image/{kind.lower()}"}


def opened(data):
    return Image.open(io.BytesIO(base64.b64decode(data)))

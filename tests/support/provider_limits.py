"""Each provider's limits on a request's size and images, and its words for refusing one.

None was met on a hosted provider. Where a limit differs by model or has been raised, this is a
lower one. Anthropic's counts, pixels and request size are from its vision guide, and Bedrock's
figures from botocore's model of Converse. Gemini's count and image size are from Vertex AI's page
on image understanding. OpenAI's figures, Gemini's request size and Anthropic's image size are as
others quote them. The words are as users have reported them, Anthropic's standing in for every
provider's where a count or a size is exceeded.
"""

import base64
import io
import json
import re
from functools import lru_cache

from PIL import Image

# The most images, bytes in one's base64, pixels on a side, and bytes in a request.
LIMITS = {
    "anthropic": (100, 5 * 2**20, 8000, 32_000_000),
    "openai": (500, 20_000_000, None, 50_000_000),
    "responses": (500, 20_000_000, None, 50_000_000),
    "gemini": (3000, 7_000_000, None, 20_000_000),
    "bedrock": (20, 5_000_000, 8000, None),
}
TOO_LONG = {
    "anthropic": "prompt is too long: {tokens} tokens > {window} maximum",
    "openai": "This model's maximum context length is {window} tokens. However, your messages "
    "resulted in {tokens} tokens. Please reduce the length of the messages.",
    "responses": "Your input exceeds the context window of this model. Please adjust your input "
    "and try again.",
    "gemini": "The input token count ({tokens}) exceeds the maximum number of tokens allowed "
    "({window}).",
    "bedrock": "Input is too long for requested model.",
}
BAD_IMAGE = {
    "anthropic": "Could not process image",
    "openai": "You uploaded an unsupported image. Please make sure your image is valid.",
    "responses": "The image data you provided does not represent a valid image.",
    "gemini": "Unable to process input image. Please retry or report it.",
    "bedrock": "The model returned the following errors: Could not process image",
}
_IMAGE = re.compile(r'(?:"(?:data|bytes)": "|;base64,)((?:iVBO|/9j/|_9j_|R0lG|UklG)[^"]*)')
_TOKENS_AN_IMAGE = 1000


def media_fault(api, body):
    written = json.dumps(body)
    images, (count, size, side, total) = _IMAGE.findall(written), LIMITS[api]
    if total and len(written) > total:
        return "request_too_large: Request exceeds the maximum size"
    if len(images) > count:
        return f"Too much media: 0 document pages + {len(images)} images > {count}"
    side = 2000 if api == "anthropic" and len(images) > 20 else side
    for data in images:
        kind, longest = _read(data)
        if kind is None or (api, kind) == ("gemini", "GIF"):
            return BAD_IMAGE[api]
        if len(data) > size:
            return f"image exceeds {size // 10**6} MB maximum: {len(data)} bytes > {size} bytes"
        if longest > (side or longest):
            return f"At least one of the image dimensions exceed max allowed size: {side} pixels"
    return None


def overflow(api, body, window):
    """By four characters a token."""
    if window is None:
        return None
    words, images = _IMAGE.subn("", json.dumps(body))
    tokens = len(words) // 4 + images * _TOKENS_AN_IMAGE
    return TOO_LONG[api].format(tokens=tokens, window=window) if tokens > window else None


@lru_cache(64)
def _read(data):
    try:
        with Image.open(io.BytesIO(base64.urlsafe_b64decode(data))) as image:
            image.load()
            return image.format, max(image.size)
    except (OSError, ValueError, SyntaxError):
        return None, 0

"""Whether a provider refused a request because of its history, from any client's exception."""

import re
from typing import Any, Literal

from msgspec import Struct

from ...domain.values import as_object

# A 429 can speak of tokens too, and is no such case.
_STATUSES = (400, 413, 422)
# Inside a stream an error has no status, or the stream's own 200, so its words must tell.
_INVALID = re.compile(r"invalid.request|invalid.argument|validationexception")
_BUSY = re.compile(r"rate.limit|throttl|resource.exhausted|overloaded")
_LONGEST_TEXT = 4000
_TOO_LONG = re.compile(
    r"context.(?:length|window|size|limit)|(?:prompt|input) (?:is )?too long|prompt exceeds max"
    r"|(?:prompt|input) tokens? (?:count|exceed)|range of input length"
    r"|maximum (?:allowed )?(?:prompt|model|input) length|number of tokens allowed"
    r"|reduce the length of the messages|model token limit"
    r"|request.too.large|string too long|payload size exceeds|^model_length "
)
_WINDOW = re.compile(
    r"(?:maximum (?:context|prompt) length is|tokens allowed|context size|n_ctx|token limit"
    r"|limit of)\W{1,4}(\d{3,8})\b|\b(\d{3,8}) maximum"
)
_SIGNATURE = re.compile(
    r"signature|thinking.{0,80}(?:cannot be modified|bound to)|encrypted.content|prefix.binding"
)
_TOO_MANY = re.compile(
    r"too (?:many|much) (?:images|media)|number of images|\d+ images?\b|\d+ image\(s\)"
)
_MEDIA = re.compile(r"image|\bpdf\b|\bdocuments?\b|inline.?data|media.?type|mime.?type|multimodal")


class Refusal(Struct, frozen=True):
    cause: Literal["too_long", "signature", "too_many_images", "media"]
    # The model's limit in tokens, if the provider named it.
    window: int | None = None


def refusal_in(error: object, status: int | None = None) -> Refusal | None:
    """Frameworks wrap a client's exception, so its causes are looked at too.

    A reply's stop reason will do for an error.
    """
    texts: list[str] = []
    while error is not None and len(texts) < 5:
        status = status or _status_of(error)
        texts.append(f"{error} {getattr(error, 'body', '')}"[:_LONGEST_TEXT].lower())
        error = getattr(error, "__cause__", None)
    said = " ".join(texts)
    if status in (None, 200):
        status = 429 if _BUSY.search(said) else 400 if _INVALID.search(said) else None
    if status and status not in _STATUSES:
        return None
    if _TOO_LONG.search(said) or status == 413:
        window = _WINDOW.search(said)
        return Refusal("too_long", int(window[1] or window[2]) if window else None)
    # These words are too common to trust in an exception that may not be a provider's.
    if status and _SIGNATURE.search(said):
        return Refusal("signature")
    if status and _TOO_MANY.search(said):
        return Refusal("too_many_images")
    return Refusal("media") if status and _MEDIA.search(said) else None


def _status_of(error: Any) -> int | None:
    boto = as_object(as_object(getattr(error, "response", None)).get("ResponseMetadata"))
    found = (
        getattr(error, "status_code", None),
        getattr(error, "code", None),
        boto.get("HTTPStatusCode"),
    )
    return next((status for status in found if type(status) is int), None)

"""Images and files as pydantic-ai's content. A link is passed on, and never fetched from here."""

import base64
from contextlib import suppress

from pydantic_ai.messages import BinaryContent, DocumentUrl, ImageUrl, UploadedFile, UserContent

from ....domain.values import as_object, as_text
from ....projections.transcript import anthropic, openai
from ....projections.transcript.foreign import as_words
from ....projections.transcript.neutral import Block

RESPONSES_API = "openai-responses"
GEMINI_API = "google-generative-ai"

_PDF = "application/pdf"
# For any other, pydantic-ai would download what is linked.
_TAKES_IMAGE_LINKS = (anthropic.API, openai.API, RESPONSES_API)
_TAKES_PDF_LINKS = (anthropic.API, RESPONSES_API)
_TAKES_PDFS = (*_TAKES_IMAGE_LINKS, GEMINI_API)


def content_of(block: Block, api: str, system: str) -> UserContent:
    # Data that is not base64 becomes a note too.
    with suppress(ValueError):
        if media := _inline(block, api) or _linked(block, api) or _uploaded(block, system):
            return media
    return as_words(block)["text"]


def _inline(block: Block, api: str) -> BinaryContent | None:
    if block["type"] == "image" and "data" in block:
        return BinaryContent(base64.b64decode(block["data"]), media_type=block["mimeType"])
    data = as_text(as_object(openai.part_of(block).get("file")).get("file_data"))
    if api in _TAKES_PDFS and data.startswith(f"data:{_PDF};base64,"):
        return BinaryContent(base64.b64decode(data.partition(",")[2]), media_type=_PDF)
    return None


def _linked(block: Block, api: str) -> ImageUrl | DocumentUrl | None:
    url = as_text(as_object(block.get("source") or block.get("image_url")).get("url"))
    if not url.startswith(("http://", "https://")):
        return None
    if block["type"] in ("image", "image_url") and api in _TAKES_IMAGE_LINKS:
        return ImageUrl(url)
    if block["type"] == "document" and api in _TAKES_PDF_LINKS:
        return DocumentUrl(url, media_type=_PDF)
    return None


def _uploaded(block: Block, system: str) -> UploadedFile | None:
    owner, holder = ("openai", "file") if block["type"] == "file" else ("anthropic", "source")
    file_id = as_text(as_object(block.get(holder)).get("file_id"))
    if not file_id or system != owner:
        return None
    # The type only chooses between an image part and a document part.
    return UploadedFile(
        file_id, owner, media_type="image/png" if block["type"] == "image" else _PDF
    )

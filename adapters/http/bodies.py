"""Request bodies: bounded in size, and as forgiving as a file on import."""

import asyncio
import io
from typing import Any, Self

from fastapi import HTTPException, Request

from ...domain.errors import InvalidInput, TooLarge
from ...domain.limits import MIB
from ..importing.json_files import read_document_in
from ..plain_json import plain

# Parsing more than this would hold up every other request.
_PARSED_IN_PLACE_BYTES = 100_000


class LimitedRequest(Request):
    _content: bytes
    _parsed: Any

    @classmethod
    async def read(cls, request: Request, limit: int, *, as_json: bool) -> Self:
        content = await _content_of(request, limit)
        scope = request.scope
        if as_json:
            # `curl -d` calls everything a form.
            others = [header for header in scope["headers"] if header[0] != b"content-type"]
            scope["headers"] = [*others, (b"content-type", b"application/json")]
        limited = cls(scope, request.receive)
        limited._content = content
        if as_json and content:
            is_small = len(content) <= _PARSED_IN_PLACE_BYTES
            limited._parsed = (
                _plain(content) if is_small else await asyncio.to_thread(_plain, content)
            )
        return limited

    async def body(self) -> bytes:
        return self._content

    async def json(self) -> Any:
        return self._parsed


def parsed(content: bytes) -> Any:
    try:
        return read_document_in(io.BytesIO(content))
    except TooLarge:
        raise
    except InvalidInput as error:
        raise HTTPException(400, f"body: {error}") from None


def _plain(content: bytes) -> Any:
    return plain(parsed(content), "the body")


async def _content_of(request: Request, limit: int) -> bytes:
    too_large = TooLarge(f"the body is larger than the limit of {limit // MIB} MiB")
    if int(request.headers.get("content-length", 0)) > limit:
        raise too_large
    content = bytearray()
    async for chunk in request.stream():
        content += chunk
        if len(content) > limit:
            raise too_large
    return bytes(content)

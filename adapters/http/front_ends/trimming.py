"""Stock clients post their whole history, photos included. Only its end is kept, as it arrives."""

import re
from collections import deque
from typing import Any

from fastapi import Request
from starlette.types import Message

from ....domain.errors import TooLarge
from ....domain.limits import MIB
from ....domain.values import as_list, as_object, as_text
from ..context import Server
from ..input_routes import InputRoute
from ..tokens import Holder

MAX_POSTED_BYTES = 1024 * MIB
MAX_BRACKETS = 1_000_000
# Of the messages before the newest, only ids are read.
_EARLIER_MESSAGES = 8
_EARLIER_BYTES = MIB // 4

_INSIDE = rb'(?:[^"\\]++|\\.)*+'
_IN_A_STRING = re.compile(_INSIDE, re.DOTALL)
_UP_TO_A_BRACKET = re.compile(rb'(?:[^"\[\]{}]++|"%s")*+' % _INSIDE, re.DOTALL)
_ITS_KEY = re.compile(rb'[{,]\s*"messages"\s*:\s*\Z')


class Trimmer:
    """Drops the early items of a JSON object's `messages`. A parser judges what is left."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._kept = bytearray()
        self._earlier: deque[bytearray] = deque(maxlen=_EARLIER_MESSAGES)
        # The item being read, while inside `messages`.
        self._item: bytearray | None = None
        self._depth = self._brackets = self._bytes = 0
        self._is_in_string = False
        self._half_an_escape = b""

    def feed(self, chunk: bytes) -> None:
        self._bytes += len(chunk)
        data, at = self._half_an_escape + chunk, 0
        self._half_an_escape = b""
        while at < len(data):
            run = (_IN_A_STRING if self._is_in_string else _UP_TO_A_BRACKET).match(data, at)
            end = run.end() if run else at
            self._keep(data[at:end])
            mark, at = data[end : end + 1], end + 1
            if mark == b'"':
                self._is_in_string = not self._is_in_string
                self._keep(mark)
            elif mark == b"\\":
                self._half_an_escape = mark
            elif mark:
                self._bracket(mark)
        if self._bytes > MAX_POSTED_BYTES or self._brackets > MAX_BRACKETS:
            raise TooLarge("the history is too long to post: send only its last two messages")
        if len(self._kept) > self._limit:
            raise self._too_large()

    def result(self) -> bytes:
        return bytes(self._kept)

    def _keep(self, data: bytes) -> None:
        if self._item is None:
            self._kept += data
        elif len(self._item) <= self._limit:
            self._item += data

    def _bracket(self, mark: bytes) -> None:
        self._brackets += 1
        depth, item = self._depth, self._item
        self._depth += 1 if mark in b"[{" else -1
        if item is None:
            is_history = depth == 1 and mark == b"[" and _ITS_KEY.search(self._kept[-100:])
            self._kept += mark
            self._item = bytearray() if is_history else None
        elif depth > 2:
            self._keep(mark)
        elif mark in b"[{":
            # One that was refused as too large stays in the history, and must not block it.
            if len(item) <= _EARLIER_BYTES:
                self._earlier.append(item)
            self._item = bytearray(mark)
        else:
            if len(item) > self._limit:
                raise self._too_large()
            while sum(map(len, self._earlier)) > _EARLIER_BYTES:
                self._earlier.popleft()
            self._kept += b"".join([*self._earlier, item, mark])
            self._earlier.clear()
            self._item = None

    def _too_large(self) -> TooLarge:
        return TooLarge(f"the message is larger than the limit of {self._limit // MIB} MiB")


class HistoryRoute(InputRoute):
    """The guard reads the body as ever, after the token, but gets only the history's end."""

    @staticmethod
    def photo_bytes(body: Any) -> int:
        last = as_object([None, *as_list(as_object(body).get("messages"))][-1])
        parts = map(as_object, [*as_list(last.get("parts")), *as_list(last.get("content"))])
        files = (
            (p.get("url"), p.get("data"), as_object(p.get("source")).get("value")) for p in parts
        )
        return sum(len(as_text(data)) for places in files for data in places)

    async def _with_body(
        self, request: Request, server: Server, holder: Holder, *, as_json: bool
    ) -> Request:
        async def receive() -> Message:
            trimmer = Trimmer(self.learner_body_bytes)
            async for chunk in request.stream():
                trimmer.feed(chunk)
            return {"type": "http.request", "body": trimmer.result()}

        scope = request.scope
        scope["headers"] = [each for each in scope["headers"] if each[0] != b"content-length"]
        return await super()._with_body(Request(scope, receive), server, holder, as_json=as_json)

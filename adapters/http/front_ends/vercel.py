"""The AI SDK's UI message stream, for a stock `useChat`."""

from collections.abc import AsyncIterator, Callable, Coroutine, Iterator
from datetime import UTC, datetime, timedelta
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, Request, Response
from fastapi.sse import ServerSentEvent
from pydantic import BaseModel, Field

from ....domain.errors import InvalidInput
from ....domain.values import JsonObject, as_list, as_object, as_text
from ....projections.learner_view import Message
from ..context import Key, log_of, state_of
from ..prefix import url
from ..streams import STREAM
from .asking import Asked, Taken, Written, take
from .telling import Ending, Screen, Telling, Told, Words
from .thread import (
    data_of,
    entries_after,
    id_at,
    id_of_reply_to,
    is_input,
    is_prose,
    newest_inputs,
    screen_of,
)
from .trimming import HistoryRoute

# A turn can end between a client's load and its rejoining, so a recent one is sent again.
_LOAD_TO_REJOIN = timedelta(seconds=30)


class _NoTurnError(Exception):
    """A stream's status is sent before its route runs, so a dependency raises this."""


class _Route(HistoryRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def answered(request: Request) -> Response:
            try:
                return await handle(request)
            except _NoTurnError:
                return Response(status_code=204, headers={"Cache-Control": "no-store"})

        return answered


router = APIRouter(prefix="/v1/vercel/chat", route_class=_Route, tags=["Front ends"])


class UseChatRequest(BaseModel):
    id: str = Field(description="The chat's id.")
    messages: list[JsonObject] = Field(description="Only the last is taken as input.")
    trigger: Literal["submit-message", "regenerate-message"] = "submit-message"
    message_id: str | None = Field(default=None, alias="messageId")
    tutorlog: JsonObject = Field(default={}, description="An input, or a dismissal.")


class UseChatHistory(BaseModel):
    messages: list[JsonObject] = Field(description="As `UIMessage`.")
    state: JsonObject


def _asked(body: UseChatRequest, key: str | None) -> Asked:
    *earlier, last = body.messages or [{}]
    name, parts = as_text(last.get("id")), [as_object(part) for part in as_list(last.get("parts"))]
    if last.get("role") != "user":
        # The client adds to this message, so a later request has more parts.
        key = key or (name and f"after {name} {len(parts)}") or None
        wanted = body.tutorlog or {"type": "continue"}
        return Asked(body.id, None, wanted, key if body.tutorlog else None)
    if not name:
        raise InvalidInput("messages: the last one needs an `id`, by which a repeat is known")
    for part in parts:
        kind = as_text(part.get("type"))
        if kind not in ("text", "file") and not kind.startswith("data-"):
            raise InvalidInput(f"messages: a part of type {kind!r} would go unread")
    intent = "edit" if body.message_id == name else "send"
    message = Written(
        id=name,
        text="\n".join(as_text(part.get("text")) for part in parts if part["type"] == "text"),
        files=[_file(part) for part in parts if part["type"] == "file"],
        earlier_ids=[as_text(each.get("id")) for each in earlier],
        intent="regenerate" if body.trigger == "regenerate-message" else intent,
    )
    wanted = body.tutorlog or as_object(as_object(last.get("metadata")).get("tutorlog"))
    return Asked(body.id, message, wanted, key)


def _file(part: JsonObject) -> JsonObject:
    header, _, data = as_text(part.get("url")).partition(",")
    is_inline = header.startswith("data:") and header.endswith(";base64")
    return {"data": data if is_inline else "", "mimeType": part.get("mediaType")}


async def _chunks(request: Request, taken: Taken, *, adds: bool) -> AsyncIterator[JsonObject]:
    """A reply is sent whole under its id, unless the client `adds` to its last message."""
    log = log_of(request)
    position = sum(newest.position for newest in await newest_inputs(log, taken.state, 1))

    async def chunks() -> AsyncIterator[JsonObject]:
        yield {"type": "start"} | ({} if adds else {"messageId": id_of_reply_to(position)})
        async for told in Telling(log, taken, position, taken.before.version if adds else 0):
            for chunk in _translated(told):
                yield chunk

    return chunks()


def _translated(told: Told) -> Iterator[JsonObject]:
    match told:
        case Words(name, text, is_first):
            if is_first:
                yield {"type": "text-start", "id": name}
            if text:
                yield {"type": "text-delta", "id": name, "delta": text}
            else:
                yield {"type": "text-end", "id": name}
        case Message():
            yield _data_part(told)
        case Screen(data):
            yield {"type": "data-state", "data": data, "transient": True}
        case Ending(error=str(error)):
            yield {"type": "error", "errorText": error}
        case Ending():
            yield {"type": "finish"}


def _data_part(entry: Message) -> JsonObject:
    kind = "verdict" if entry.kind == "conclusion" else entry.kind
    return {"type": f"data-{kind}", "id": id_at(entry.position), "data": data_of(entry)}


def _ui_messages(entries: list[Message]) -> list[JsonObject]:
    messages: list[JsonObject] = []
    position = 0
    for entry in entries:
        text = [{"type": "text", "text": entry.text}] if entry.text else []
        if is_input(entry):
            position = entry.position
            files = [
                {"type": "file", "mediaType": image.mime_type, "url": url(image.url)}
                for image in entry.images
            ]
            parts = [*files, *text, *([] if entry.kind == "text" else [_data_part(entry)])]
            if parts:
                messages.append({"id": id_at(position), "role": "user", "parts": parts})
            continue
        parts = text if is_prose(entry) else []
        parts += [] if entry.kind == "reply" else [_data_part(entry)]
        if messages and messages[-1]["role"] == "assistant":
            messages[-1]["parts"] += parts
        elif parts:
            messages.append({"id": id_of_reply_to(position), "role": "assistant", "parts": parts})
    return messages


async def _sent(request: Request, body: UseChatRequest, key: Key) -> AsyncIterator[JsonObject]:
    asked = _asked(body, key)
    return await _chunks(request, await take(request, asked), adds=asked.message is None)


async def _rejoined(request: Request, chat_id: str) -> AsyncIterator[JsonObject]:
    taken = await take(request, Asked(chat_id, None))
    state = taken.before
    if not state.turn_running:
        is_recent = datetime.now(UTC) - state.updated_at < _LOAD_TO_REJOIN
        newest = await log_of(request).messages(chat_id, limit=1, newest_first=True)
        if not is_recent or all(map(is_input, newest)):
            raise _NoTurnError
    return await _chunks(request, taken, adds=False)


async def _protocol(response: Response) -> None:
    response.headers["x-vercel-ai-ui-message-stream"] = "v1"


_STREAM: dict[str, Any] = {**STREAM, "dependencies": [*STREAM["dependencies"], Depends(_protocol)]}
_DONE = ServerSentEvent(raw_data="[DONE]")


@router.post("", **_STREAM)
async def use_chat(
    chunks: Annotated[AsyncIterator[JsonObject], Depends(_sent)],
) -> AsyncIterator[ServerSentEvent]:
    """Store the newest input and stream the tutor's turn, as the AI SDK's UI message stream."""
    async for chunk in chunks:
        yield ServerSentEvent(data=chunk)
    yield _DONE


@router.get("/{chat_id}/stream", responses={204: {"description": "No turn runs."}}, **_STREAM)
async def resume_use_chat(
    chunks: Annotated[AsyncIterator[JsonObject], Depends(_rejoined)],
) -> AsyncIterator[ServerSentEvent]:
    """The reply of a turn that runs or has just ended, from its start."""
    async for chunk in chunks:
        yield ServerSentEvent(data=chunk)
    yield _DONE


@router.get("/{chat_id}")
async def load_use_chat(request: Request, chat_id: str) -> UseChatHistory:
    """What `useChat` starts from after a reload."""
    log, state = log_of(request), await state_of(request, chat_id)
    entries = await entries_after(log, state, 0)
    return UseChatHistory(
        messages=_ui_messages(entries), state=await screen_of(log, state, entries)
    )

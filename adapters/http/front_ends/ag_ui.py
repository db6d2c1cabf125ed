"""AG-UI: a run is a turn, or a look at the chat."""

from collections.abc import AsyncIterator, Iterator
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Request
from fastapi.sse import ServerSentEvent
from pydantic import BaseModel, Field

from ....domain.errors import InvalidInput
from ....domain.values import JsonObject, as_list, as_object, as_text
from ....projections.learner_view import Message
from ..context import Key, log_of
from ..prefix import url
from ..streams import STREAM
from .asking import Asked, Written, take
from .telling import Ending, Screen, Telling, Told, Words
from .thread import data_of, entries_after, id_at, is_input, is_prose, newest_inputs
from .trimming import HistoryRoute

router = APIRouter(prefix="/v1", route_class=HistoryRoute, tags=["Front ends"])

# Without this, a client keeps its activities through a snapshot that has none.
_REPLACES_ALL = {"@ag-ui/client": {"authoritativeActivityTypes": None}}


class RunAgentInput(BaseModel):
    thread_id: str = Field(alias="threadId", description="The chat's id.")
    run_id: str = Field(alias="runId")
    messages: list[JsonObject] = Field(description="Only the last is taken as input.")
    forwarded_props: Any = Field(
        default=None, alias="forwardedProps", description="`tutorlog`: an input, or a dismissal."
    )


def _asked(body: RunAgentInput, key: str | None) -> Asked:
    given = as_object(body.forwarded_props).get("tutorlog")
    wanted = as_object(given)
    if given not in (None, wanted):
        raise InvalidInput("forwardedProps.tutorlog: must be an object")
    *earlier, last = body.messages or [{}]
    kind = wanted.get("type")
    if last.get("role") != "user" or kind in ("next", "continue", "dismiss"):
        return Asked(body.thread_id, None, wanted, key or f"run {body.run_id}")
    if not (name := as_text(last.get("id"))):
        raise InvalidInput("messages: the last one needs an `id`, by which a repeat is known")
    content = last.get("content")
    parts = [as_object(part) for part in as_list(content)]
    texts = [as_text(part.get("text")) for part in parts if part.get("type") == "text"]
    is_redone = kind in ("edit", "regenerate")
    message = Written(
        id=name,
        text=as_text(content) or "\n".join(texts),
        files=[_file(part) for part in parts if part.get("type") != "text"],
        earlier_ids=[as_text(each.get("id")) for each in earlier],
        intent=("edit" if kind == "edit" else "regenerate") if is_redone else "send or edit",
    )
    return Asked(body.thread_id, message, {} if is_redone else wanted)


def _file(part: JsonObject) -> JsonObject:
    # Before version 1, the bytes were the part's own.
    if part.get("type") == "binary":
        return {"data": part.get("data"), "mimeType": part.get("mimeType")}
    source = as_object(part.get("source"))
    data = source.get("value") if source.get("type") == "data" else ""
    return {"data": data, "mimeType": source.get("mimeType")}


async def _run(request: Request, body: RunAgentInput, key: Key) -> AsyncIterator[JsonObject]:
    log, taken = log_of(request), await take(request, _asked(body, key))
    run = {"threadId": body.thread_id, "runId": body.run_id}
    position = sum(newest.position for newest in await newest_inputs(log, taken.state, 1))
    opening: list[JsonObject] = [{"type": "RUN_STARTED", **run}]
    held = taken.before.version
    if not taken.is_addition:
        held, entries = taken.state.version, await entries_after(log, taken.state, 0)
        messages = [message for entry in entries for message in _messages(entry)]
        # A client keeps the order of the ids that it knows, and ours replace some of its own.
        opening += [
            {"type": "MESSAGES_SNAPSHOT", "messages": each, "metadata": _REPLACES_ALL}
            for each in ([[], messages] if body.messages else [messages])
        ]

    async def events() -> AsyncIterator[JsonObject]:
        for event in opening:
            yield event
        async for told in Telling(log, taken, position, held):
            for event in _translated(told, run):
                yield event

    return events()


def _translated(told: Told, run: JsonObject) -> Iterator[JsonObject]:
    match told:
        case Words(name, text, is_first):
            if is_first:
                yield {"type": "TEXT_MESSAGE_START", "messageId": name, "role": "assistant"}
            if text:
                yield {"type": "TEXT_MESSAGE_CONTENT", "messageId": name, "delta": text}
            else:
                yield {"type": "TEXT_MESSAGE_END", "messageId": name}
        case Message():
            name, activity = _activity(told)
            yield {"type": "ACTIVITY_SNAPSHOT", "messageId": name, **activity}
        case Screen(data):
            yield {"type": "STATE_SNAPSHOT", "snapshot": data}
        case Ending(error=str(error)):
            yield {"type": "RUN_ERROR", "message": error}
        case Ending():
            yield {"type": "RUN_FINISHED", **run}


def _activity(entry: Message) -> tuple[str, JsonObject]:
    kind = "verdict" if entry.kind == "conclusion" else entry.kind
    return f"{id_at(entry.position)}-{kind}", {"activityType": kind, "content": data_of(entry)}


def _messages(entry: Message) -> Iterator[JsonObject]:
    name = id_at(entry.position)
    if is_input(entry) and entry.kind != "next":
        images = [
            {"type": "image", "source": {"type": "url", "value": url(image.url)}}
            for image in entry.images
        ]
        content = [{"type": "text", "text": entry.text}, *images] if images else entry.text
        yield {"id": name, "role": "user", "content": content}
    if is_prose(entry):
        yield {"id": name, "role": "assistant", "content": entry.text}
    if entry.kind != "reply" and not is_input(entry):
        name, activity = _activity(entry)
        yield {"id": name, "role": "activity", **activity}


@router.post("/ag-ui", **STREAM)
async def run_ag_ui(
    events: Annotated[AsyncIterator[JsonObject], Depends(_run)],
) -> AsyncIterator[ServerSentEvent]:
    """Store the newest input and stream the turn as AG-UI events. With none, load and rejoin."""
    async for event in events:
        yield ServerSentEvent(data=event)

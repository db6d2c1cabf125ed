"""The routes with which a service manages chats and learners."""

import asyncio
from typing import Annotated, Any, get_args

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, Field, TypeAdapter
from pydantic.json_schema import SkipJsonSchema

from ...domain.declarations import ToolRoles
from ...domain.errors import ErasedChat, Refused
from ...domain.inputs import ChatChanges
from ...domain.strict import Name, Strict
from ...domain.values import JsonObject, as_object
from ...projections.log_entries import LogEntry
from ...projections.model import Page
from ...projections.replay import Report
from ...projections.summary import ChatState
from ..api.answers import Imported
from ..api.repair import Repaired, repair
from ..importing.documents import ReadFormatName
from ..json_output import json_pieces
from ..plain_json import checked
from .access import ReaderRoute, ServiceRoute
from .bodies import parsed
from .context import Key, log_of, services_of
from .learner_routes import Cursor, Limit

router = APIRouter(prefix="/v1", route_class=ServiceRoute, tags=["Management: service token"])
reads = APIRouter(prefix="/v1", route_class=ReaderRoute, tags=["Read or service token"])

_TOOL_ROLES: JsonObject = {"$ref": "#/components/schemas/ToolRoles"}
_IMPORT_BODY: JsonObject = {
    "type": "object",
    "description": "The record can also be the whole body, with `learner` as one of its keys.",
    "properties": {
        "record": {"description": "A chat record, a provider's history, or a pi session's lines."},
        "learner": {"type": "string"},
        "tenant": {"type": "string"},
        "format": {"enum": get_args(ReadFormatName)},
        "tool_roles": _TOOL_ROLES,
    },
}


class ImportOptions(Strict):
    learner: Name | None = None
    tenant: Name | None = None
    format: ReadFormatName | None = None
    tool_roles: ToolRoles | None = None


_IMPORT_OPTIONS = TypeAdapter(ImportOptions)


class RepairRequest(Strict):
    history: Any = Field(description="A list of messages, or the object that holds them.")
    format: ReadFormatName | None = None
    tool_roles: SkipJsonSchema[ToolRoles | None] = None


_REPAIR_REQUEST = TypeAdapter(RepairRequest)
_REPAIR_BODY = RepairRequest.model_json_schema()
_REPAIR_BODY["properties"]["tool_roles"] = _TOOL_ROLES


def _taking(schema: JsonObject) -> JsonObject:
    """For a route that parses its own body, which may be as large as a whole chat."""
    return {"requestBody": {"required": True, "content": {"application/json": {"schema": schema}}}}


class Erased(BaseModel):
    erased: list[str]


@router.post("/imports", openapi_extra=_taking(_IMPORT_BODY))
async def import_record(request: Request, key: Key) -> Imported:
    """Replay and store a record. Importing it again changes nothing."""
    body: Any = await asyncio.to_thread(parsed, await request.body())
    fields, record, options = as_object(body), body, ImportOptions()
    if "record" in fields and "messages" not in fields:
        record = fields.pop("record")
        options = checked(_IMPORT_OPTIONS, fields, "body")
    try:
        return await log_of(request).import_record(record, **vars(options), idempotency_key=key)
    except ErasedChat as error:
        raise Refused(f"skipped, because {error}") from None


@router.post("/repairs", response_model=Repaired, openapi_extra=_taking(_REPAIR_BODY))
async def repair_history(request: Request) -> Response:
    """The history with the smallest change that makes it valid. Nothing is stored."""
    answer = await asyncio.to_thread(_repaired, await request.body())
    return Response(answer, media_type="application/json")


def _repaired(content: bytes) -> str:
    fields = as_object(parsed(content))
    # `repair` checks the history itself, a message at a time.
    history = fields.get("history")
    rest = fields if history is None else {**fields, "history": None}
    given = checked(_REPAIR_REQUEST, rest, "body")
    return repair(history, format=given.format, tool_roles=given.tool_roles).model_dump_json()


@router.patch("/chats/{chat_id}")
async def update(request: Request, chat_id: str, changes: ChatChanges) -> ChatState:
    return await log_of(request).update(chat_id, **changes.model_dump(exclude_unset=True))


@router.delete("/chats/{chat_id}", status_code=204)
async def erase_chat(request: Request, chat_id: str) -> None:
    """Remove the chat's content for good, and retire its id."""
    await log_of(request).erase(chat_id)


@router.delete("/learners/{learner}")
async def erase_learner(request: Request, learner: str, tenant: Name | None = None) -> Erased:
    """Erase all of the learner's chats, and end their tokens."""
    erased = await log_of(request).erase(learner=learner, tenant=tenant)
    await services_of(request).revoked.refresh()
    return Erased(erased=erased)


@router.get("/chats/{chat_id}/events")
async def events(
    request: Request, chat_id: str, limit: Limit = 100, cursor: Cursor = None
) -> Page[LogEntry]:
    return await log_of(request).events(chat_id, limit=limit, cursor=cursor)


@reads.get("/chats/{chat_id}/report")
async def report(
    request: Request, chat_id: str, at: Annotated[int | None, Query(ge=1)] = None
) -> Report:
    """Replay the log, or its first `at` events, for the state and the findings."""
    return await log_of(request).report(chat_id, at=at)


@router.get("/chats/{chat_id}/export", response_model=JsonObject)
async def export(request: Request, chat_id: str) -> Response:
    """The chat as a chat record."""
    record = await log_of(request).export(chat_id)
    return StreamingResponse(json_pieces(record), media_type="application/json")

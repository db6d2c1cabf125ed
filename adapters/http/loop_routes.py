"""The routes with which a service runs its own model loop."""

from typing import Annotated, Any

from fastapi import APIRouter, Body, Query, Request, Response

from ...domain.errors import InvalidInput
from ...domain.inputs import Input, LeaseSeconds
from ...domain.strict import Strict
from ...domain.values import JsonObject
from ...projections.model import ReadModel
from ...projections.summary import ChatState
from ..api.answers import Step, TurnLease
from ..api.leases import DEFAULT_LEASE_SECONDS
from ..formats.registry import FormatName, ProviderName, ReplyFormatName
from .access import ServiceRoute
from .context import Key, log_of

router = APIRouter(prefix="/v1", route_class=ServiceRoute, tags=["Model loop: service token"])

AnyFormat = Annotated[FormatName, Query(alias="format")]
Provider = Annotated[ProviderName, Query(alias="format")]
Size = Annotated[int | None, Query(ge=1)]


class InTurn(Strict):
    turn_id: str | None = None


class Renewal(Strict):
    turn_id: str
    seconds: LeaseSeconds = DEFAULT_LEASE_SECONDS


class NewStep(InTurn):
    format: ReplyFormatName
    message: JsonObject


class NewResult(InTurn):
    call_id: str
    text: str | list[JsonObject]
    is_error: bool = False
    details: Any = None
    position: int | None = None


class Approval(InTurn):
    call_id: str
    position: int | None = None


class ProviderError(InTurn):
    """The provider's answer, and the limits of the transcript that it was sent."""

    status: int
    error: str
    max_messages: int | None = None
    max_tokens: int | None = None


class Recovered(ReadModel):
    ask_again: bool


class Compaction(InTurn):
    summary: str
    first_kept_message_id: str


@router.post("/chats/{chat_id}/lease")
async def take_lease(
    request: Request,
    response: Response,
    chat_id: str,
    given: Annotated[Input, Body()],
    key: Key,
    seconds: LeaseSeconds = DEFAULT_LEASE_SECONDS,
    hold: Annotated[bool, Query(description="Keep the lease after the turn's last step.")] = False,
) -> TurnLease:
    """Record an input and hold the chat until the turn ends or the lease expires."""
    lease = await log_of(request).take_lease(
        chat_id, given, seconds=seconds, hold=hold, idempotency_key=key
    )
    if lease.repeated:
        response.headers["Idempotent-Replayed"] = "true"
    return lease


@router.put("/chats/{chat_id}/lease")
async def renew_lease(request: Request, chat_id: str, renewal: Renewal) -> TurnLease:
    return await log_of(request).renew_lease(chat_id, renewal.turn_id, seconds=renewal.seconds)


@router.delete("/chats/{chat_id}/lease")
async def release_lease(
    request: Request, chat_id: str, turn_id: str | None = None, body: InTurn | None = None
) -> ChatState:
    """`turn_id` goes in the query or the body. A turn that has already ended is no error."""
    turn_id = turn_id or (body.turn_id if body else None)
    if turn_id is None:
        raise InvalidInput("turn_id: Field required")
    return await log_of(request).release_lease(chat_id, turn_id)


@router.get("/chats/{chat_id}/transcript", response_model=JsonObject)
async def transcript(
    request: Request,
    chat_id: str,
    wanted: AnyFormat,
    max_messages: Size = None,
    max_tokens: Size = None,
) -> Response:
    """The history in a form that the provider accepts."""
    limits = {"max_messages": max_messages, "max_tokens": max_tokens}
    body = await log_of(request).transcript_json(chat_id, wanted, **limits)
    return Response(body, media_type="application/json")


@router.get("/tools")
async def tools(request: Request, provider: Provider) -> list[JsonObject]:
    """The schemas of `problem` and `conclude`."""
    return log_of(request).sync.tools(provider)


@router.post("/chats/{chat_id}/steps")
async def record_step(request: Request, chat_id: str, step: NewStep, key: Key) -> Step:
    """Record a model's reply, with the gate's answers to the calls that it decides."""
    return await log_of(request).record_step(
        chat_id, step.message, format=step.format, turn_id=step.turn_id, idempotency_key=key
    )


@router.post("/chats/{chat_id}/results")
async def record_result(request: Request, chat_id: str, result: NewResult, key: Key) -> ChatState:
    """Answer an open call."""
    return await log_of(request).record_result(chat_id, **vars(result), idempotency_key=key)


@router.post("/chats/{chat_id}/approvals")
async def await_approval(request: Request, chat_id: str, call: Approval, key: Key) -> ChatState:
    """Mark an open call as waiting for a person. A denial is an errored result."""
    return await log_of(request).await_approval(chat_id, **vars(call), idempotency_key=key)


@router.post("/chats/{chat_id}/retraction")
async def retract_step(
    request: Request, chat_id: str, key: Key, body: InTurn | None = None
) -> ChatState:
    """Take back the newest reply and its results. A reply is then owed again."""
    turn_id = body.turn_id if body else None
    return await log_of(request).retract_step(chat_id, turn_id=turn_id, idempotency_key=key)


@router.post("/chats/{chat_id}/compaction")
async def compact(request: Request, chat_id: str, compaction: Compaction, key: Key) -> ChatState:
    """In transcripts, put a summary in place of all before a message."""
    return await log_of(request).compact(chat_id, **vars(compaction), idempotency_key=key)


@router.post("/chats/{chat_id}/recovery")
async def recover(request: Request, chat_id: str, refused: ProviderError) -> Recovered:
    """If the history caused a provider's error, make later transcripts do without that cause."""
    return Recovered(ask_again=await log_of(request).recover(chat_id, **vars(refused)))

"""The routes that a learner's token can use, on that learner's chats."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from pydantic import AliasChoices, BaseModel, Field
from pydantic_core import to_json

from ...domain.errors import ErasedChat, Refused
from ...domain.inputs import NewChat
from ...domain.limits import MAX_PAGE_SIZE
from ...domain.strict import Strict
from ...projections.active_problem import ActiveProblem
from ...projections.attempts import Attempt
from ...projections.findings import FindingKind
from ...projections.learner_view import Message
from ...projections.model import Page
from ...projections.summary import ChatState
from .access import LearnerRoute
from .context import Key, log_of, state_of

router = APIRouter(prefix="/v1", route_class=LearnerRoute, tags=["Learner or service token"])

Limit = Annotated[int, Query(ge=1, le=MAX_PAGE_SIZE)]
Cursor = Annotated[str | None, Query(description="The `next_cursor` of the page before.")]


class Dismissal(Strict):
    problem_call_id: str = Field(validation_alias=AliasChoices("problem_call_id", "problemCallId"))
    position: int | None = None


class ChatsQuery(BaseModel):
    kind: str | None = None
    learner: str | None = None
    tenant: str | None = None
    q: Annotated[str | None, Query(description="Part of a title, id, learner or source.")] = None
    pending_problem: bool | None = None
    pending_question: bool | None = None
    waiting: bool = False
    needs_continuation: bool | None = None
    needs_attention: bool | None = None
    has_findings: bool | None = None
    finding: FindingKind | None = None
    attention_first: bool = False
    limit: Limit = 50
    cursor: Cursor = None


# The busiest route. FastAPI's checks of a parameter and an answer would cost more than the read.
@router.get(
    "/chats/{chat_id}/problem",
    response_model=ActiveProblem | None,
    openapi_extra={
        "parameters": [
            {"name": "chat_id", "in": "path", "required": True, "schema": {"type": "string"}}
        ]
    },
)
async def active_problem(request: Request) -> Response:
    """The active problem, or null."""
    problem = (await state_of(request, request.path_params["chat_id"])).active_problem
    return Response(to_json(problem), media_type="application/json")


@router.get("/chats/{chat_id}")
async def state(request: Request, chat_id: str) -> ChatState:
    return await state_of(request, chat_id)


@router.post("/chats", status_code=201)
async def start_chat(request: Request, new: NewChat, key: Key) -> ChatState:
    try:
        return await log_of(request).start_chat(**vars(new), idempotency_key=key)
    except ErasedChat as error:
        raise Refused(f"{error}, which retired its id") from None


@router.get("/chats")
async def summaries(request: Request, asked: Annotated[ChatsQuery, Query()]) -> Page[ChatState]:
    """Newest activity first."""
    return await log_of(request).summaries(**vars(asked))


@router.get("/chats/{chat_id}/messages")
async def messages(
    request: Request,
    chat_id: str,
    limit: Limit = 100,
    cursor: Cursor = None,
    newest_first: bool = False,
) -> Page[Message]:
    """The chat as its learner may see it."""
    log = log_of(request)
    return await log.messages(chat_id, limit=limit, cursor=cursor, newest_first=newest_first)


@router.get("/attempts")
async def attempts(
    request: Request,
    chat: str | None = None,
    learner: str | None = None,
    tenant: str | None = None,
    skill: str | None = None,
    limit: Limit = 100,
    cursor: Cursor = None,
) -> Page[Attempt]:
    """One for each cleanly posed problem."""
    return await log_of(request).attempts(
        chat, learner=learner, tenant=tenant, skill=skill, limit=limit, cursor=cursor
    )


@router.post("/chats/{chat_id}/dismissal")
async def dismiss(request: Request, chat_id: str, dismissal: Dismissal, key: Key) -> ChatState:
    """Set the active problem aside."""
    return await log_of(request).dismiss(
        chat_id, dismissal.problem_call_id, position=dismissal.position, idempotency_key=key
    )

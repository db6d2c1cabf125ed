"""What a route can reach."""

import asyncio
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Annotated
from weakref import WeakValueDictionary

from fastapi import Depends, Header, Request
from msgspec import json

from ...projections.summary import ChatState
from ..api.async_log import AsyncTutorLog
from ..tutor.hub import TurnHub
from .states import StateReader
from .tokens import Holder, Tokens

# Whose share of the server a request uses: a learner's or, for the service, a chat's.
USER: ContextVar[tuple[str | None, str | None]] = ContextVar("user", default=(None, None))


@dataclass(frozen=True, slots=True)
class Services:
    log: AsyncTutorLog
    tokens: Tokens
    hub: TurnHub
    states: StateReader
    # Set when the server begins to shut down, so that endless streams end.
    stopping: asyncio.Event = field(default_factory=asyncio.Event)
    # By learner, for as long as that learner has reads under way.
    readers: WeakValueDictionary[str, asyncio.Semaphore] = field(
        default_factory=WeakValueDictionary[str, asyncio.Semaphore]
    )


def services_of(request: Request) -> Services:
    return request.app.state.services


def log_of(request: Request) -> AsyncTutorLog:
    return services_of(request).log


async def state_of(request: Request, chat_id: str) -> ChatState:
    """For a learner, the very state by which the guard let the request through."""
    return request.scope.get("tutorlog.state") or await services_of(request).states.read(chat_id)


def shown_to(request: Request, state: ChatState) -> ChatState:
    return state if holder_of(request).is_service else state.for_learner()


def holder_of(request: Request) -> Holder:
    """Set by the route's guard, so a route without one cannot pass for the service."""
    return request.scope["tutorlog.holder"]


async def _holders_key(
    request: Request,
    idempotency_key: Annotated[
        str | None,
        Header(
            min_length=1,
            max_length=255,
            description="Repeating the request with this key gives the first answer again.",
        ),
    ] = None,
) -> str | None:
    return idempotency_key and json.encode((holder_of(request).learner, idempotency_key)).decode()


Key = Annotated[str | None, Depends(_holders_key)]

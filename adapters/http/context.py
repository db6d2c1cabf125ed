"""What a route can reach."""

import asyncio
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Annotated, TypeAlias
from weakref import WeakValueDictionary

from fastapi import Depends, Header, Request
from msgspec import json

from ...projections.summary import ChatState
from ..api.async_log import AsyncTutorLog
from ..tutor.hub import TurnHub
from .rates import Rates
from .reach import Reach
from .revoked import Revoked
from .states import StateReader
from .tokens import Holder, Tokens

# Whose share of the server a request uses: a learner and their tenant, or nobody and a chat.
User: TypeAlias = tuple[str | None, str | None]
USER: ContextVar[User] = ContextVar("user", default=(None, None))


@dataclass(frozen=True, slots=True)
class Server:
    """With no limits. It is for the guard: a route uses `services_of`."""

    log: AsyncTutorLog
    tokens: Tokens
    revoked: Revoked
    rates: Rates
    hub: TurnHub
    states: StateReader
    # Set when the server begins to shut down, so that endless streams end.
    stopping: asyncio.Event = field(default_factory=asyncio.Event)
    # By learner, for as long as that learner has reads under way.
    readers: WeakValueDictionary[User, asyncio.Semaphore] = field(
        default_factory=WeakValueDictionary[User, asyncio.Semaphore]
    )


@dataclass(frozen=True, slots=True)
class Services:
    """As far as the request's token reaches."""

    log: AsyncTutorLog
    hub: TurnHub
    tokens: Tokens
    revoked: Revoked
    stopping: asyncio.Event


def server_of(request: Request) -> Server:
    return request.app.state.server


def reach_of(request: Request) -> Reach:
    """Set by the route's guard, so a route without one reaches nothing."""
    return request.scope["tutorlog.reach"]


def services_of(request: Request) -> Services:
    server, limited = server_of(request), reach_of(request).limited
    log, hub = limited(server.log), limited(server.hub)
    return Services(log, hub, server.tokens, server.revoked, server.stopping)


def log_of(request: Request) -> AsyncTutorLog:
    return reach_of(request).limited(server_of(request).log)


async def state_of(request: Request, chat_id: str) -> ChatState:
    return await reach_of(request).state(chat_id)


def holder_of(request: Request) -> Holder:
    return reach_of(request).holder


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

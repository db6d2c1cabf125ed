"""What a stock client's request asks for. The log is the history, so at most one input is stored.

A message is known by its id: one of ours, or the client's own, which is its idempotency key.
"""

from collections.abc import AsyncIterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Literal

from fastapi import Request
from msgspec import json
from pydantic import AliasChoices, Field, TypeAdapter
from structlog.contextvars import bind_contextvars

from ....domain.errors import InvalidInput, KeyReused, Refused
from ....domain.strict import Strict
from ....domain.values import JsonObject, as_text
from ....projections.learner_view import Message
from ....projections.summary import ChatState
from ...plain_json import checked
from ...tutor.events import TurnEvent, TurnStarted
from ..context import holder_of, services_of, state_of
from .thread import newest_inputs, position_in

_CONTINUE = {"type": "continue"}


@dataclass(frozen=True, slots=True)
class Written:
    """The learner's message that ends a request's history."""

    id: str
    text: str
    # As `{data, mimeType}`, with no data for a link.
    files: list[JsonObject]
    earlier_ids: Sequence[str]
    # `edit` and `regenerate` say that the client has dropped what followed it.
    intent: Literal["send", "send or edit", "edit", "regenerate"]


@dataclass(frozen=True, slots=True)
class Asked:
    chat: str
    message: Written | None
    # An input, less what the message supplies, or a dismissal.
    wanted: JsonObject = field(default_factory=dict[str, object])
    # Tells a repeat of a request that has no message.
    key: str | None = None


@dataclass(frozen=True, slots=True)
class Taken:
    before: ChatState
    state: ChatState
    # Those after `TurnStarted`, which gave `state`.
    events: AsyncIterator[TurnEvent]
    # Whether the request only added to what the client holds.
    is_addition: bool


class _Dismiss(Strict):
    type: Literal["dismiss"]
    problem_call_id: str = Field(validation_alias=AliasChoices("problem_call_id", "problemCallId"))
    position: int | None = None


_DISMISS = TypeAdapter(_Dismiss)


async def take(request: Request, asked: Asked) -> Taken:
    """Raises every refusal, so that it gets its status before a stream begins."""
    bind_contextvars(chat_id=asked.chat)
    taking = _Taking(request, await state_of(request, asked.chat))
    wanted = asked.wanted
    if wanted.get("type") == "dismiss":
        return await taking.dismiss(checked(_DISMISS, wanted, "dismissal"), asked.key)
    if asked.message:
        return await taking.message(asked.message, wanted)
    return await (taking.start(wanted, asked.key) if wanted else taking.follow())


class _Taking:
    def __init__(self, request: Request, state: ChatState) -> None:
        services = services_of(request)
        self._log, self._hub = services.log, services.hub
        self._learner = holder_of(request).learner
        self._state = state

    async def follow(self) -> Taken:
        chat = self._state.id
        return await self._taken(self._hub.follow(chat) or self._hub.watch(chat), False)

    async def start(self, given: JsonObject, key: str | None = None) -> Taken:
        events = await self._hub.start(self._state.id, given, self._own(key))
        return await self._taken(events, given.get("type") not in ("edit", "regenerate"))

    async def dismiss(self, given: _Dismiss, key: str | None) -> Taken:
        await self._log.dismiss(
            self._state.id,
            given.problem_call_id,
            position=given.position,
            idempotency_key=self._own(key),
        )
        return await self.follow()

    async def message(self, message: Written, wanted: JsonObject) -> Taken:
        own = position_in(message.id)
        known = (at for at in map(position_in, reversed(message.earlier_ids)) if at is not None)
        # The client's history parts from the log's here, and `since` is what the log has beyond.
        shared = next(known, 0) if own is None else own - 1
        since = [m for m in await newest_inputs(self._log, self._state, 2) if m.position > shared]
        is_newest = bool(since) and _is_same(since[0], message, wanted)
        is_redone = message.intent in ("edit", "regenerate")
        # A client also retries with `regenerate`, whether or not the message had arrived.
        may_be_new = not since if message.intent == "edit" else not (is_redone and is_newest)
        if own is None and may_be_new:
            with suppress(KeyReused):
                taken = await self.start(self._input(message, wanted), f"message {message.id}")
                if taken.state.version > self._state.version and not self._state.turn_running:
                    return taken
        is_edited = message.intent == "edit" or not is_newest
        if since and is_edited and message.files and message.intent in ("edit", "send or edit"):
            raise Refused("an edit cannot hold photos: send them in a new message")
        if is_newest or not since or (self._state.turn_running and not is_redone):
            return await self._again(is_redone=is_redone)
        if len(since) == 1 and message.intent in ("edit", "send or edit"):
            return await self.start(self._input(message, {"type": "edit"}))
        raise Refused("only the newest message can be edited or answered again: reload the chat")

    async def _again(self, *, is_redone: bool) -> Taken:
        state = self._state = await self._log.state(self._state.id)
        if is_redone and not state.turn_running:
            try:
                return await self.start({"type": "regenerate"})
            except Refused:
                # A turn that failed after a conclusion cannot be taken back, but it can go on.
                if not state.needs_continuation:
                    raise
        if state.needs_continuation and not state.turn_running:
            taken = await self.start(_CONTINUE)
            return Taken(taken.before, taken.state, taken.events, is_addition=False)
        return await self.follow()

    def _input(self, message: Written, wanted: JsonObject) -> JsonObject:
        if wanted.get("type") in ("next", "continue"):
            return wanted
        if not all(file.get("data") for file in message.files):
            raise InvalidInput("a file must be sent as data: the server fetches no link")
        written = {"text": message.text} | ({"images": message.files} if message.files else {})
        waiting = [call for call in self._state.open_calls if call.awaiting == "answer"]
        if waiting and not wanted and not message.files:
            wanted = {"type": "answer", "call_id": waiting[0].call_id}
        return {"type": "text", **written, **wanted}

    def _own(self, key: str | None) -> str | None:
        return key and json.encode((self._learner, self._state.id, key)).decode()

    async def _taken(self, events: AsyncIterator[TurnEvent], is_addition: bool) -> Taken:
        first = await anext(events)
        assert isinstance(first, TurnStarted)
        return Taken(self._state, first.state, events, is_addition)


def _is_same(stored: Message, message: Written, wanted: JsonObject) -> bool:
    if wanted.get("type") == "next":
        return stored.kind == "next"
    text = as_text(wanted.get("text", message.text))
    return stored.text.strip() == text.strip() and len(stored.images) == len(message.files)

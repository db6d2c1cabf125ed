"""What a token reaches. Routes get the log and the tutor only through here.

The rules go by the names of a method's parameters, so they hold for methods yet to be written:

- a `chat` must be the holder's, or it is unknown;
- `tenant` and `learner` are the token's;
- a method with none of them is refused;
- any state in the answer is as the holder may see it.
"""

import asyncio
import inspect
from collections.abc import AsyncIterator, Callable
from functools import cache
from typing import Any, TypeVar, cast

from fastapi import HTTPException
from pydantic import BaseModel

from ...domain.chat import TEACH
from ...domain.errors import NewerFormat, UnknownChat, UnreadableLog
from ...projections.summary import ChatState
from ..api.log import TutorLog
from .states import StateReader
from .tokens import Holder

T = TypeVar("T")

# They tell nothing of any chat.
_HARMLESS = frozenset({"tutor", "tools", "first_answer"})
# All that a learner may ask without naming a chat.
_ACROSS_A_LEARNERS_CHATS = frozenset({"start_chat", "summaries", "attempts", "progress"})
# A chosen id would tell which ids exist, and chosen roles could uncover solutions.
_NOT_FOR_LEARNERS = ("id", "tool_roles", "metadata", "finding", "has_findings")


class Reach:
    """Lasts for one request."""

    __slots__ = ("_admitted", "_log", "_states", "holder")

    def __init__(self, holder: Holder, log: TutorLog, states: StateReader) -> None:
        self.holder = holder
        self._log = log
        self._states = states
        # None for a chat that is too damaged to have a state.
        self._admitted: dict[str, ChatState | None] = {}

    def limited(self, target: T) -> T:
        """The log or the hub, as far as the holder reaches."""
        return cast("T", _Limited(target, self)) if self.holder.is_confined else target

    async def state(self, chat_id: str) -> ChatState:
        """The very state by which the chat was admitted, if it had to be."""
        await self.admit(chat_id)
        return self.shown(self._admitted.get(chat_id) or await self._states.read(chat_id))

    async def admit(self, chat_id: str) -> None:
        """Somebody else's chat, an erased one and none at all look the same."""
        if not self.holder.is_confined or chat_id in self._admitted:
            return
        try:
            state = await self._states.read(chat_id)
        except UnknownChat:
            self._admit(chat_id, None)
        except (UnreadableLog, NewerFormat):
            await asyncio.to_thread(self.admit_now, chat_id)
        else:
            self._admit(chat_id, (state.tenant, state.learner), state)

    def admit_now(self, chat_id: str) -> None:
        if chat_id not in self._admitted:
            self._admit(chat_id, self._log.owner_of(chat_id))

    def _admit(
        self,
        chat_id: str,
        owner: tuple[str | None, str | None] | None,
        state: ChatState | None = None,
    ) -> None:
        holder = self.holder
        if owner is None or owner[0] != holder.tenant or holder.learner not in (None, owner[1]):
            raise UnknownChat(f"no chat has the id {chat_id!r}")
        self._admitted[chat_id] = state

    def own(self, name: str, asked: str | None) -> str | None:
        """The `tenant` or the `learner` that a request is about."""
        holder = self.holder
        if not (holder.is_learner or (name == "tenant" and holder.is_confined)):
            return asked
        if asked not in (None, own := getattr(holder, name)):
            raise HTTPException(403, f"{name}: this token is another {name}'s")
        return own

    def arguments(self, method: str, names: tuple[str, ...], given: dict[str, Any]) -> None:
        """Puts the holder's own into `given`, or refuses the call."""
        is_learner = self.holder.is_learner
        if given.get("chat") is None and (
            "tenant" not in names or (is_learner and method not in _ACROSS_A_LEARNERS_CHATS)
        ):
            raise HTTPException(403, "this token does not reach that far")
        for name in ("tenant", "learner"):
            if name in names or name in given:
                given[name] = self.own(name, given.get(name))
        if "derive_id" in names:
            given["derive_id"] = True
        if not is_learner:
            return
        for name in _NOT_FOR_LEARNERS:
            if given.get(name) is not None:
                raise HTTPException(403, f"{name}: this is not for a learner's token")
        # That kind's question tools would show the results of a host's private tools so named.
        if method == "start_chat" and given.get("kind") == TEACH:
            raise HTTPException(403, "kind: a teach chat is for the service to start")
        if "titles_only" in names:
            given["titles_only"] = True

    def shown(self, answer: T) -> T:
        return _for_learner(answer) if self.holder.is_learner else answer


class _Limited:
    def __init__(self, target: Any, reach: Reach) -> None:
        self._target = target
        self._reach = reach

    def __getattr__(self, name: str) -> Any:
        found, reach = getattr(self._target, name), self._reach
        if name in _HARMLESS:
            return found
        if not inspect.ismethod(found):
            return _Limited(found, reach)
        names = _parameters_of(found.__func__)

        def checked(args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
            given = dict(zip(names, args, strict=False), **kwargs)
            reach.arguments(name, names, given)
            return given

        async def call(*args: Any, **kwargs: Any) -> Any:
            given = checked(args, kwargs)
            if given.get("chat") is not None:
                await reach.admit(given["chat"])
            return reach.shown(await found(**given))

        def call_now(*args: Any, **kwargs: Any) -> Any:
            given = checked(args, kwargs)
            if given.get("chat") is not None:
                reach.admit_now(given["chat"])
            return reach.shown(found(**given))

        return call if inspect.iscoroutinefunction(found) else call_now


@cache
def _parameters_of(function: Callable[..., Any]) -> tuple[str, ...]:
    return tuple(inspect.signature(function).parameters)[1:]


def _for_learner(value: Any) -> Any:
    """The same object, unless it holds a state with something to hide."""
    if isinstance(value, ChatState):
        return value.for_learner()
    if isinstance(value, BaseModel):
        fields = vars(value).items()
        changed = {name: new for name, old in fields if (new := _for_learner(old)) is not old}
        return value.model_copy(update=changed) if changed else value
    if isinstance(value, list):
        return [_for_learner(item) for item in cast("list[Any]", value)]
    if hasattr(value, "__anext__"):
        return _each_for_learner(value)
    return value


async def _each_for_learner(events: AsyncIterator[Any]) -> AsyncIterator[Any]:
    async for event in events:
        yield _for_learner(event)

"""A host's agent as the tutor, behind the server's leases, streams and page."""

import asyncio
import sys
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any

from ...domain.errors import InvalidInput, TutorLogError
from ...domain.messages import Message
from ...domain.values import JsonObject
from ...projections.hidden_text import WITHHELD, TextFilter
from ...projections.summary import ChatState
from ..api.transcripts import limits_of
from ..formats.registry import needs_filter
from ..tutor.failures import Failure, TutorFailed
from ..tutor.tutor import Cue, TurnLimits, Tutor
from .running import Driver, failure_of, play
from .turn import AgentTurn, Audience

# From the package that defines an agent's class to our module and its driver.
_DRIVERS = {
    "pydantic_ai": ("pydantic_ai", "PydanticAIDriver"),
    "agents": ("openai_agents", "AgentsDriver"),
    "langgraph": ("langchain", "LangChainDriver"),
}


class AgentTutor(Tutor):
    """Takes an agent of any of the three frameworks, and the options that its `run` takes.

    `options_for` gives more of them for each turn, such as the learner's `deps` or `context`.
    """

    has_own_loop = True

    def __init__(
        self,
        agent: Any,
        *,
        limits: TurnLimits | None = None,
        options_for: Callable[[ChatState], dict[str, Any]] = lambda state: {},
        **options: Any,
    ) -> None:
        packages: list[str] = [k.__module__.partition(".")[0] for k in agent.__class__.__mro__]
        known = next((_DRIVERS[name] for name in packages if name in _DRIVERS), None)
        if known is None:
            raise InvalidInput(
                f"a {type(agent).__name__} is no agent of pydantic-ai, the OpenAI Agents SDK or "
                "LangChain"
            )
        self._driver: type[Driver[Any]] = getattr(
            import_module(f".{known[0]}", __package__), known[1]
        )
        self._agent, self._options, self._options_for = agent, options, options_for
        self.label = self._driver(agent, options).label
        self.limits = limits or self.limits
        # By agent, the API and the model of its newest reply, which a stream tells of too late.
        self._sources: dict[str, tuple[str, str]] = {}

    async def reply(self, cue: Cue) -> JsonObject:
        driver = self._driver(self._agent, self._options | self._options_for(cue.turn.state))
        limits = limits_of(*map(driver.own_options.get, ("max_messages", "max_tokens")))
        async with asyncio.timeout(self.limits.step_timeout) as clock:
            learner = _Learner(cue, driver, self._sources, self.limits, clock)
            turn = await asyncio.to_thread(AgentTurn, cue.log, cue.turn.sync, limits, learner)
            try:
                await play(turn, driver, learner.follow)
            except BaseException as error:
                await turn.see_through(turn.break_off)
                if turn.is_asking and not isinstance(error, TutorLogError | asyncio.CancelledError):
                    raise TutorFailed(failure_of(turn, error), type(error).__name__) from None
                raise
        return {}


class _Learner(Audience):
    """Hears text as it comes only if nothing can reject it, and it cannot be thinking."""

    def __init__(
        self,
        cue: Cue,
        driver: Driver[Any],
        sources: dict[str, tuple[str, str]],
        limits: TurnLimits,
        clock: asyncio.Timeout,
    ) -> None:
        self._cue, self._driver = cue, driver
        self._sources, self._limits, self._clock = sources, limits, clock
        self._loop = asyncio.get_running_loop()
        self._steps = 0
        self._is_live = False
        self._filter: TextFilter | None = None

    def asking(self, *, was_refused: bool) -> None:
        self._steps += 1
        if self._steps > self._limits.max_steps:
            raise TutorFailed(Failure.STEP_LIMIT)
        self._clock.reschedule(self._loop.time() + self._limits.step_timeout)
        source = self._sources.get(self._driver.label)
        self._is_live, self._filter = source is not None and not was_refused, None
        if source and needs_filter(source[0]):
            doubt = self._cue.log.sync.habits.doubt(self._cue.turn.chat, source[1])
            self._filter = TextFilter(holds=bool(doubt))

    def follow(self, event: Any) -> None:
        piece = self._driver.text_in(event)
        if piece and self._is_live and not self._driver.is_guarded():
            piece = self._filter.feed(piece) if self._filter else piece
            if piece := piece if self.heard else piece.lstrip():
                self.heard += piece
                self._cue.say(piece)

    def recorded(self, reply: Message, shown: str) -> None:
        self._loop.call_soon_threadsafe(self._say_the_rest, reply, shown)

    def _say_the_rest(self, reply: Message, shown: str) -> None:
        if reply.api:
            self._sources[self._driver.label] = reply.api, reply.model
        heard, self.heard, self._is_live = self.heard, "", False
        if shown.startswith(heard) and WITHHELD not in reply.own:
            self._cue.say(shown[len(heard) :])
        self._cue.stepped()

    def moved(self, state: ChatState) -> None:
        self._loop.call_soon_threadsafe(self._cue.stepped)


def tutor_named(
    path: str, limits: TurnLimits, max_messages: int | None, max_tokens: int | None
) -> AgentTutor:
    """`MODULE:NAME` of an agent or an `AgentTutor`, looked for in the working folder first."""
    module, _, name = path.partition(":")
    if not module or not name or module.startswith("."):
        raise InvalidInput(f"invalid agent {path!r}: write MODULE:NAME, such as my_tutor:agent")
    sys.path.insert(0, str(Path.cwd()))
    try:
        found = getattr(import_module(module), name, None)
    except ModuleNotFoundError as error:
        raise InvalidInput(f"cannot load the agent {path!r}: {error}") from None
    if found is None:
        raise InvalidInput(f"cannot load the agent {path!r}: {module} has no {name!r}")
    if isinstance(found, AgentTutor):
        return found
    return AgentTutor(found, limits=limits, max_messages=max_messages, max_tokens=max_tokens)

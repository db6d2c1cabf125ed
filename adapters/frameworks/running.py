"""What `run` does in every framework: the lease, compaction, recovery and failure."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, Callable, Coroutine, Generator
from contextlib import asynccontextmanager, contextmanager, suppress
from typing import Any, Generic, Self, TypeAlias, TypeVar

from ...domain.errors import InvalidInput, TutorLogError
from ...domain.messages import Message
from ...domain.values import as_object
from ...projections.transcript.remedies import DueCompaction
from ..api.arguments import InputLike
from ..api.async_log import AsyncTutorLog
from ..api.cancellation import uninterrupted
from ..api.compaction import compact, compaction_due, note_failed_summary, summary_of
from ..api.leases import DEFAULT_LEASE_SECONDS
from ..api.log import TutorLog
from ..api.transcripts import limits_of
from ..formats.refusals import refusal_in
from ..tutor.failures import Failure, TutorFailed
from ..tutor.run_turn import waited_for
from .turn import AgentTurn, Approvals

R = TypeVar("R")
OnEvent: TypeAlias = Callable[[Any], object]

# Each recovery cuts more, so only a model that repeats a call which cannot run comes this far.
_MOST_STARTS = 12
_OWN_OPTIONS = ("approvals", "max_messages", "max_tokens", "seconds", "brief", "idempotency_key")


class Driver(ABC, Generic[R]):
    """One framework's agent, with the keyword arguments that it is to be run with."""

    # Those by which the framework would keep or take a history of its own.
    history_options: tuple[str, ...] = ()

    def __init__(self, agent: Any, options: dict[str, Any]) -> None:
        for name in self.history_options:
            if options.get(name):
                raise InvalidInput(f"invalid {name}: the log is the agent's only history")
        self.agent = agent
        self.options = {name: v for name, v in options.items() if name not in _OWN_OPTIONS}
        self.own_options = {name: options[name] for name in _OWN_OPTIONS if name in options}

    @property
    @abstractmethod
    def label(self) -> str: ...

    @abstractmethod
    def window(self) -> int | None:
        """The model's, in tokens, if the framework knows it."""

    @abstractmethod
    def is_guarded(self) -> bool:
        """Whether something may reject a reply's text, or it is not meant for the learner."""

    @abstractmethod
    def text_in(self, event: Any) -> str:
        """The reply's text in one of the framework's events."""

    @abstractmethod
    async def summarise(self, request: str) -> Message | None:
        """Ask the agent's model one question, with no tools."""

    @abstractmethod
    def history(self, turn: AgentTurn) -> Any:
        """The transcript, in the framework's form. It blocks."""

    @abstractmethod
    async def start(self, turn: AgentTurn, history: Any, on_event: OnEvent | None) -> R | None:
        """One run of the framework. Unless that finishes or pauses the turn, another follows."""


@asynccontextmanager
async def agent_turn(
    log: AsyncTutorLog,
    chat: str,
    learner_input: InputLike,
    *,
    approvals: Approvals | None = None,
    max_messages: int | None = None,
    max_tokens: int | None = None,
    seconds: float = DEFAULT_LEASE_SECONDS,
    brief: bool = False,
    idempotency_key: str | None = None,
) -> AsyncGenerator[AgentTurn]:
    """Store the input and hold the chat. If the block fails, the log says so."""
    limits = limits_of(max_messages, max_tokens)
    _check(log, AsyncTutorLog, learner_input, approvals)
    async with log.turn(
        chat,
        learner_input,
        seconds=seconds,
        hold=True,
        brief=brief,
        idempotency_key=idempotency_key,
    ) as held:
        turn = await asyncio.to_thread(AgentTurn, log, held.sync, limits)
        if approvals:
            await turn.do(turn.decide, approvals)
        try:
            yield turn
            if not turn.is_finished:
                await turn.do(turn.finish)
        except BaseException as error:
            with suppress(TutorLogError):
                await turn.see_through(_record_failure, turn, error)
            raise


@contextmanager
def agent_turn_sync(
    log: TutorLog,
    chat: str,
    learner_input: InputLike,
    *,
    approvals: Approvals | None = None,
    max_messages: int | None = None,
    max_tokens: int | None = None,
    **turn_options: Any,
) -> Generator[AgentTurn]:
    limits = limits_of(max_messages, max_tokens)
    _check(log, TutorLog, learner_input, approvals)
    with log.turn(chat, learner_input, hold=True, **turn_options) as held:
        turn = AgentTurn(AsyncTutorLog(log), held, limits)
        if approvals:
            turn.decide(approvals)
        try:
            yield turn
        except BaseException as error:
            with suppress(TutorLogError):
                _record_failure(turn, error)
            raise


def _check(log: object, kind: type, given: Any, approvals: Approvals | None) -> None:
    if not isinstance(log, kind):
        raise InvalidInput("invalid log: `run_sync` takes a TutorLog, the others an AsyncTutorLog")
    named = as_object(given).get("type") or getattr(given, "type", None)
    # Any other input would deny the calls.
    if approvals and named != "continue":
        raise InvalidInput('invalid approvals: they go with the input {"type": "continue"}')


def _record_failure(turn: AgentTurn, error: BaseException) -> None:
    """In fixed words, since an exception's own can echo arguments or keys."""
    turn.break_off()
    is_recorded = isinstance(error, TutorFailed) and error.failure is Failure.CUT
    if not (turn.ended or is_recorded):
        failure = failure_of(turn, error)
        cause = {"kind": failure.name.lower(), "detail": type(error).__name__}
        failed = {"content": "", "stopReason": "error", "errorMessage": failure.value}
        turn.held.record_step({**failed, "failure": cause})


def failure_of(turn: AgentTurn, error: BaseException) -> Failure:
    if isinstance(error, TutorFailed):
        return error.failure
    if not isinstance(error, Exception):
        return Failure.INTERRUPTED
    if not turn.is_asking:
        return Failure.INTERNAL
    refusal = refusal_in(error)
    return Failure.TOO_LONG if refusal and refusal.cause == "too_long" else Failure.PROVIDER


async def play(turn: AgentTurn, driver: Driver[R], on_event: OnEvent | None = None) -> R:
    def ready() -> tuple[DueCompaction | None, Any]:
        due = _compaction(turn)
        return due, None if due else driver.history(turn)

    turn.fit_window(driver.window())
    for _ in range(_MOST_STARTS):
        due, history = await asyncio.to_thread(ready)
        if due:
            reply = await summary_of(turn.chat, due, driver.summarise)
            await turn.do(compact, turn.held, due, reply)
            history = await asyncio.to_thread(driver.history, turn)
        try:
            result = await driver.start(turn, history, on_event)
            if result is not None and turn.is_finished:
                return result
        except Exception as error:
            if not await turn.do(turn.recover, error):
                raise
    raise TutorFailed(Failure.STEP_LIMIT)


def play_sync(turn: AgentTurn, start: Callable[[], R], summarise: Callable[[str], Message]) -> R:
    """For a framework whose synchronous form has no event loop under it."""
    for _ in range(_MOST_STARTS):
        if due := _compaction(turn):
            try:
                reply = summarise(due.request)
            except Exception as error:
                reply = note_failed_summary(turn.chat, error)
            compact(turn.held, due, reply)
        try:
            result = start()
            if turn.is_finished:
                return result
        except Exception as error:
            if not turn.recover(error):
                raise
    raise TutorFailed(Failure.STEP_LIMIT)


def _compaction(turn: AgentTurn) -> DueCompaction | None:
    is_asked_next = not (turn.ended or turn.is_resuming)
    return compaction_due(turn.log.sync, turn.chat, turn.limits) if is_asked_next else None


async def run_with(
    driver: Driver[R],
    log: AsyncTutorLog,
    chat: str,
    learner_input: InputLike,
    on_event: OnEvent | None = None,
) -> R:
    async with agent_turn(log, chat, learner_input, **driver.own_options) as turn:
        return await play(turn, driver, on_event)


def run_with_sync(
    driver: Driver[R],
    log: TutorLog,
    chat: str,
    learner_input: InputLike,
    on_event: OnEvent | None,
) -> R:
    _check(log, TutorLog, learner_input, None)

    def work(emit: OnEvent) -> Coroutine[Any, Any, R]:
        return run_with(driver, AsyncTutorLog(log), chat, learner_input, on_event and emit)

    return waited_for(work, on_event or (lambda event: None))


class Streamed(Generic[R]):
    """Use it with `async with`, and iterate it for the framework's own events.

    They are the host's: they hold thinking and arguments. Leaving early stops the turn.
    """

    result: R

    def __init__(
        self, driver: Driver[R], log: AsyncTutorLog, chat: str, learner_input: InputLike
    ) -> None:
        self._events: asyncio.Queue[Any] = asyncio.Queue()
        self._run = lambda: run_with(driver, log, chat, learner_input, self._events.put_nowait)

    async def __aenter__(self) -> Self:
        self._task = asyncio.create_task(self._run())
        self._task.add_done_callback(self._events.put_nowait)
        return self

    async def __aiter__(self) -> AsyncGenerator[Any]:
        while (event := await self._events.get()) is not self._task:
            yield event
        self.result = self._task.result()

    async def __aexit__(self, *exception: object) -> None:
        self._task.cancel()
        await uninterrupted(asyncio.wait([self._task]))
        if not self._task.cancelled() and not any(exception):
            self.result = self._task.result()

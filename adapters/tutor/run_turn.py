"""The built-in turn as one Python call, for async and for plain code."""

import asyncio
import os
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from functools import cache
from queue import SimpleQueue
from typing import Any, TypeVar

from ...projections.summary import ChatState
from ..api.arguments import InputLike
from ..api.async_log import AsyncTutorLog
from ..api.log import TutorLog
from .events import TurnEnded, TurnEvent, TurnStarted
from .runner import Runner
from .tutor import Tutor, require_own_tools

E = TypeVar("E")
R = TypeVar("R")


async def run_turn_async(
    log: AsyncTutorLog,
    chat: str,
    learner_input: InputLike,
    tutor: Tutor,
    *,
    on_event: Callable[[TurnEvent], object] = lambda event: None,
) -> ChatState:
    """Store the input and let the tutor answer. Raises `TutorFailed` if it does not finish."""
    await asyncio.to_thread(require_own_tools, log.sync, chat, tutor)
    seconds = tutor.limits.lease_seconds
    async with log.turn(
        chat, learner_input, seconds=seconds, hold=tutor.has_own_loop, brief=not tutor.is_deck
    ) as turn:
        on_event(TurnStarted(state=turn.state))
        await Runner(log, turn, tutor, on_event).play()
    on_event(TurnEnded(state=turn.state))
    return turn.state


def run_turn(
    log: TutorLog,
    chat: str,
    learner_input: InputLike,
    tutor: Tutor,
    *,
    on_event: Callable[[TurnEvent], object] = lambda event: None,
) -> ChatState:
    """`run_turn_async` for plain code. `on_event` is called in the caller's thread."""
    return waited_for(
        lambda emit: run_turn_async(AsyncTutorLog(log), chat, learner_input, tutor, on_event=emit),
        on_event,
    )


def waited_for(
    work: Callable[[Callable[[E], object]], Coroutine[Any, Any, R]], on_event: Callable[[E], object]
) -> R:
    """Run async work from plain code, and pass what it emits to `on_event` in this thread."""
    events: SimpleQueue[E | None] = SimpleQueue()
    started: Future[asyncio.Task[R]] = Future()
    over = threading.Event()
    loop = _shared_loop(os.getpid())

    def finish(_: object) -> None:
        over.set()
        events.put(None)

    def begin() -> None:
        task = loop.create_task(work(events.put))
        task.add_done_callback(finish)
        started.set_result(task)

    loop.call_soon_threadsafe(begin)
    task = started.result()
    try:
        while (event := events.get()) is not None:
            on_event(event)
    except BaseException:
        # After Ctrl-C too, the interruption is recorded and the chat freed before we go on.
        loop.call_soon_threadsafe(task.cancel)
        over.wait()
        raise
    return task.result()


@cache
def _shared_loop(pid: int) -> asyncio.AbstractEventLoop:
    """One for each process: a model's connections belong to the loop that opened them."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="tutorlog-turns", daemon=True).start()
    return loop

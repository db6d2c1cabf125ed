"""The API and the page inside a host's own app, whose executor and logging stay as they are."""

import asyncio
import contextvars
import signal
import threading
from collections.abc import AsyncGenerator, Callable, Generator
from contextlib import asynccontextmanager, contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any

from ...domain.errors import InvalidInput
from ..api.log import TutorLog
from ..tutor.tutor import Tutor
from .prefix import ROOT_PATH

if TYPE_CHECKING:
    from fastapi import FastAPI
    from starlette.applications import Starlette
    from starlette.types import Receive, Scope, Send

_SHORTEST_TOKEN = 16


def mount(
    app: "Starlette", path: str, log: TutorLog, service_token: str, *, tutor: Tutor | None = None
) -> None:
    """Serve the API and the page under `path` of a FastAPI or Starlette app.

    The caller closes the log. Without a tutor, the settings choose one.
    """
    # Imported late, so that `import tutorlog` does not wait for the web libraries.
    from .app import create_app

    if not isinstance(log, TutorLog):  # pyright: ignore[reportUnnecessaryIsInstance]
        raise InvalidInput("invalid log: give a TutorLog; that of an AsyncTutorLog is its `sync`")
    if not path.startswith("/"):
        raise InvalidInput("invalid path: must start with a slash")
    if len(token := service_token.strip()) < _SHORTEST_TOKEN:
        raise InvalidInput(f"invalid service_token: needs at least {_SHORTEST_TOKEN} characters")
    mounted = _Mounted(partial(create_app, log, token, tutor))
    hosts: Any = app.router.lifespan_context

    @asynccontextmanager
    async def lifespan(host: Any) -> AsyncGenerator[Any]:
        # Ours ends first, since the host's may close the log.
        async with hosts(host) as state, mounted.running():
            yield state

    app.router.lifespan_context = lifespan
    app.mount(path, mounted)


class _Mounted:
    """Starlette gives a mounted app no lifespan, so a task holds it open."""

    def __init__(self, create: Callable[[], "FastAPI"]) -> None:
        self._create = create
        # Made at once, so that a bad setting stops the host's start.
        self._app = create()
        self._living: asyncio.Task[None] | None = None

    async def __call__(self, scope: "Scope", receive: "Receive", send: "Send") -> None:
        # A host that is itself mounted has no lifespan either.
        self._start()
        ROOT_PATH.set(scope.get("root_path", ""))
        # In a task, so that what a request binds for its logs does not touch the host's context.
        await asyncio.create_task(self._app(scope, receive, send))

    @asynccontextmanager
    async def running(self) -> AsyncGenerator[None]:
        living = self._start(is_new_life=True)
        # uvicorn waits for open responses before it ends the lifespan, and a feed never ends.
        with _before_exit_signals(partial(living.get_loop().call_soon_threadsafe, self._stop)):
            try:
                yield
            finally:
                self._stop()
                await living

    def _start(self, *, is_new_life: bool = False) -> asyncio.Task[None]:
        living = self._living
        is_here = living and living.get_loop() is asyncio.get_running_loop()
        if living and is_here and not (is_new_life and living.done()):
            return living
        if living:
            # An app's turns belong to one loop, and a host's tests start many.
            self._app = self._create()
        self._living = asyncio.create_task(self._live(self._app), context=contextvars.Context())
        return self._living

    def _stop(self) -> None:
        self._app.state.server.stopping.set()

    @staticmethod
    async def _live(app: "FastAPI") -> None:
        async with app.router.lifespan_context(app):
            await app.state.server.stopping.wait()


@contextmanager
def _before_exit_signals(act: Callable[[], object]) -> Generator[None]:
    """The server's own handlers still run."""
    is_main = threading.current_thread() is threading.main_thread()
    found = {n: signal.getsignal(n) for n in (signal.SIGINT, signal.SIGTERM) if is_main}
    handlers = {number: handler for number, handler in found.items() if callable(handler)}

    def handle(number: int, frame: Any) -> None:
        act()
        handlers[signal.Signals(number)](number, frame)

    for number in handlers:
        signal.signal(number, handle)
    try:
        yield
    finally:
        for number, handler in handlers.items():
            if signal.getsignal(number) is handle:
                signal.signal(number, handler)

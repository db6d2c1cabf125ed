"""Runs a command as one transaction. A writer that loses a race reads again and decides again."""

import os
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar
from weakref import WeakValueDictionary

from ...domain.errors import Unavailable
from .application import ChatApplication
from .database import Conflict
from .edit import Edit
from .idempotency import KeyedRequest
from .kept_answers import abridged, restored
from .rows import to_column

T = TypeVar("T")


def locked(chat_id: object) -> Unavailable:
    return Unavailable(f"chat {chat_id!r} is locked by other writers")


class Writer:
    def __init__(self, app: ChatApplication, timeout: float) -> None:
        self._app = app
        self.timeout = timeout
        # By process, since a forked child inherits its parent's locks as they stood.
        self._queues = WeakValueDictionary[tuple[int, str], Any]()

    def transact(
        self, chat_id: str, decide: Callable[[Edit], T], request: KeyedRequest[Any] | None = None
    ) -> T:
        deadline = time.monotonic() + self.timeout
        # Threads queue here, so that one chat's writers cannot take every connection.
        queue = self._queues.setdefault((os.getpid(), chat_id), threading.RLock())
        if queue.acquire(timeout=self.timeout):
            try:
                with suppress(Conflict):
                    return self._try(chat_id, decide, request)
                # Under a lock this time, or a slow command would lose to a busy chat for ever.
                # It can still lose the race to make the chat's row.
                while time.monotonic() < deadline:
                    with suppress(Conflict), self._app.database.holding(to_column(chat_id)):
                        return self._try(chat_id, decide, request)
            finally:
                queue.release()
        raise locked(chat_id)

    def _try(
        self, chat_id: str, decide: Callable[[Edit], T], request: KeyedRequest[Any] | None
    ) -> T:
        edit = Edit(self._app, chat_id)
        # After the read: a twin that commits later than this look-up makes our write conflict.
        if request:
            earlier = request.earlier_answer(self._app.database, chat_id, edit.now)
            if earlier is not None:
                return restored(earlier, self._app)
        answer = decide(edit)
        if request or edit.changes_anything:
            change = edit.change()
            if request:
                change.answer = request.remember(chat_id, abridged(answer), edit.now)
            self._app.events.put(edit.draft.events, change=change)
        return answer

"""Runs a command as one transaction. A writer that loses a race reads again and decides again."""

import os
import threading
import time
from collections import OrderedDict
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar
from weakref import WeakValueDictionary

from ...domain.chat import Chat
from ...domain.errors import StoreError, TutorLogError, Unavailable
from . import sums
from .application import ChatApplication
from .database import Conflict
from .idempotency import KeyedRequest
from .kept_answers import abridged, restored
from .repository import Stored, has_changed, require_present
from .rows import to_column

T = TypeVar("T")

_MOST_KNOWN_CHATS = 1000
_LONGEST_KNOWN_FOLD = 10_000


def locked(chat_id: object) -> Unavailable:
    return Unavailable(f"chat {chat_id!r} is locked by other writers")


class Writer:
    def __init__(self, app: ChatApplication, timeout: float) -> None:
        self._app = app
        self._timeout = timeout
        # By process, since a forked child inherits its parent's locks as they stood.
        self._queues = WeakValueDictionary[tuple[int, str], Any]()
        # The rows that this process wrote last. A command first bets that they are still current.
        self._known = OrderedDict[str, Stored]()

    def transact(
        self,
        chat_id: str,
        decide: Callable[[Chat], T],
        request: KeyedRequest[Any] | None = None,
        *,
        must_exist: bool = True,
        folded: bool = True,
    ) -> T:
        app, is_repair = self._app, False

        def attempt(known: Stored | None = None) -> T:
            nonlocal is_repair
            is_repair = False
            chat = app.chats.load(chat_id, folded=folded, known=known)
            # A request that can make a chat has been given its tenant already.
            keyed = request and (request if request.creates else request.within(chat.tenant))
            # After the read: a twin that commits later than this look-up makes our write conflict.
            earlier = keyed and keyed.earlier_answer(app.database, chat_id, chat.now)
            if earlier is not None:
                return restored(earlier, app.chats)
            answer = decide(require_present(chat) if must_exist and folded else chat)
            if request or has_changed(chat):
                kept = keyed and keyed.remember(chat_id, abridged(answer), chat.now)
                is_silent = chat.stored.replay is not None and not chat.pending_events
                app.save(chat, answer=kept)
                is_repair = is_silent
                self._remember(chat)
            elif known:
                raise Conflict
            return answer

        deadline = time.monotonic() + self._timeout
        # Threads queue here, so that one chat's writers cannot take every connection.
        queue = self._queues.setdefault((os.getpid(), chat_id), threading.RLock())
        if queue.acquire(timeout=self._timeout):
            try:
                if (known := self._known.pop(chat_id, None)) and folded and must_exist:
                    # Only a commit proves the bet, so a refusal is decided again after a read.
                    try:
                        return attempt(known)
                    except StoreError:
                        raise
                    except (Conflict, TutorLogError):
                        pass
                with suppress(Conflict):
                    return attempt()
                # Under a lock this time, or a slow command would lose to a busy chat for ever.
                # It can still lose the race to make the chat's row.
                while time.monotonic() < deadline:
                    with suppress(Conflict), self._app.database.holding(to_column(chat_id)):
                        return attempt()
            finally:
                queue.release()
                # After the commit, which may have been that of a transaction under a lock.
                if is_repair:
                    sums.recount(app.database, chat_id)
        raise locked(chat_id)

    def _remember(self, chat: Chat) -> None:
        if not chat.erased and len(chat.stored.fold) <= _LONGEST_KNOWN_FOLD:
            self._known[chat.id] = chat.stored
            if len(self._known) > _MOST_KNOWN_CHATS:
                self._known.popitem(last=False)

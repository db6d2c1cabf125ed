"""Makes `os.fork` wait for work that a child must not inherit half done."""

import os
import threading
import weakref
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from typing import Any


class _Thread(threading.local):
    """A lock for each thread, so that threads wait only for a fork and never for each other."""

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.held_for_fork = ExitStack()
        with _registering:
            _locks.add(self.lock)


_registering = threading.RLock()
_locks = weakref.WeakSet[Any]()
_preparations: list[Callable[[], None]] = []
_thread = _Thread()


def no_fork() -> AbstractContextManager[object]:
    """No other thread forks inside this block. It nests. Enter it before taking other locks."""
    return _thread.lock


def before_fork(prepare: Callable[[], None]) -> None:
    """Have `prepare` called at each fork, once the other threads have left `no_fork`."""
    _preparations.append(prepare)


def _stop_other_threads() -> None:
    held = _thread.held_for_fork
    held.enter_context(_registering)
    for lock in list(_locks):
        held.enter_context(lock)
    for prepare in _preparations:
        prepare()


def _let_threads_go() -> None:
    _thread.held_for_fork.close()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_stop_other_threads, after_in_parent=_let_threads_go, after_in_child=_let_threads_go
    )

"""Threads shared fairly: jobs in one lane run in order, so a lane never takes more than one."""

import contextvars
import os
import threading
from collections import deque
from collections.abc import Callable, Hashable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeAlias, TypeVar

T = TypeVar("T")

_Job: TypeAlias = tuple[Future[Any], Callable[[], Any]]


class Lanes:
    def __init__(self, threads: int, name: str) -> None:
        self._threads, self._name = threads, name
        # A forked child has neither its parent's threads nor any business with their jobs.
        self._by_process: dict[int, _Pool] = {}

    def submit(self, lane: Hashable, job: Callable[[], T]) -> Future[T]:
        """Cancelling the future succeeds only while the job has not begun."""
        future, context = Future[T](), contextvars.copy_context()
        self._pool().add(lane, (future, lambda: context.run(job)))
        return future

    def is_busy(self, lane: Hashable) -> bool:
        return lane in self._pool().waiting

    def _pool(self) -> "_Pool":
        pid = os.getpid()
        return self._by_process.get(pid) or self._by_process.setdefault(
            pid, _Pool(ThreadPoolExecutor(self._threads, self._name))
        )


class _Pool:
    def __init__(self, executor: ThreadPoolExecutor) -> None:
        self._executor = executor
        self._lock = threading.Lock()
        # For each lane with a job under way, the jobs behind it.
        self.waiting: dict[Hashable, deque[_Job]] = {}

    def add(self, lane: Hashable, job: _Job) -> None:
        with self._lock:
            if lane in self.waiting:
                self.waiting[lane].append(job)
            else:
                self._executor.submit(self._run, lane, job)
                self.waiting[lane] = deque()

    def _run(self, lane: Hashable, job: _Job) -> None:
        future, call = job
        if not future.set_running_or_notify_cancel():
            self._advance(lane)
            return
        # The lane moves on first, so that whoever wakes at the answer finds it free.
        try:
            result = call()
        except BaseException as error:
            self._advance(lane)
            future.set_exception(error)
        else:
            self._advance(lane)
            future.set_result(result)

    def _advance(self, lane: Hashable) -> None:
        with self._lock:
            if not self.waiting[lane]:
                del self.waiting[lane]
                return
            following = self.waiting[lane].popleft()
        try:
            # To the back of the queue, so that lanes take turns.
            self._executor.submit(self._run, lane, following)
        except RuntimeError:
            # Python is exiting, and waits for this thread.
            following[0].cancel()

"""Waits where SQLite's own busy timeout does not."""

import time
from collections.abc import Callable

from ....domain.errors import Unavailable


def retry(action: Callable[[], object], seconds: float) -> None:
    deadline = time.monotonic() + seconds
    while True:
        try:
            action()
        except Unavailable:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.01)
        else:
            return

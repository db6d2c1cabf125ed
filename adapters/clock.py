"""The time, which the domain is told and never reads."""

import time


def now_ms() -> int:
    return time.time_ns() // 1_000_000

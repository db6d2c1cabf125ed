"""How fast one learner may write. Each server counts for itself."""

import math
import os
import time

from fastapi import HTTPException
from limits import parse_many
from limits.storage import MemoryStorage
from limits.strategies import FixedWindowRateLimiter

from ...domain.errors import InvalidInput
from .tokens import Holder

_DEFAULT = "120/minute;2000/hour"


class Rates:
    def __init__(self) -> None:
        setting = os.environ.get("TUTORLOG_RATE_LIMIT", "").strip() or _DEFAULT
        try:
            limits = [] if setting == "off" else parse_many(setting)
        except ValueError:
            raise InvalidInput(
                f"invalid TUTORLOG_RATE_LIMIT: write it like {_DEFAULT}, or as off"
            ) from None
        # The shortest first, so that refused requests do not use up a longer allowance.
        self._limits = sorted(limits, key=lambda limit: limit.get_expiry())
        self._limiter = FixedWindowRateLimiter(MemoryStorage())

    def count(self, holder: Holder, allowance: str) -> None:
        """By learner and not by token, since signing in again gives a new token."""
        names = (allowance, repr((holder.tenant, holder.learner)))
        for limit in self._limits:
            if not self._limiter.hit(limit, *names):
                windows = (self._limiter.get_window_stats(each, *names) for each in self._limits)
                now = time.time()
                free_at = max((w.reset_time for w in windows if not w.remaining), default=now)
                seconds = max(1, math.ceil(free_at - now))
                detail = f"past the limit of {limit}; try again in {seconds} s"
                raise HTTPException(429, detail, {"Retry-After": str(seconds)})

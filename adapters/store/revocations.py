"""The tokens that were ended early. Tokens themselves are stored nowhere."""

from msgspec import json

from ...domain.limits import MAX_TOKEN_SECONDS
from ..clock import now_ms
from .database import Database, Execute
from .idempotency import digest


def token_subject(token_id: str) -> str:
    return digest(json.encode([token_id]))


def learner_subject(tenant: str | None, learner: str) -> str:
    return digest(json.encode([tenant, learner]))


class Revocations:
    """A revocation ends its subject's tokens that were minted before its number was given out.

    Numbers, unlike times, do not depend on the servers' clocks agreeing.
    """

    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, subject: str, expires_at: int | None = None) -> None:
        """`expires_at` is when the last of those tokens expires, in epoch milliseconds."""
        now = now_ms()
        with self._database.exclusively() as execute:
            # From the clock, so that numbers still rise after a restore or an emptied table.
            number = max(now, _newest(execute) + 1)
            execute(
                "INSERT INTO tutorlog_revocations VALUES (?, ?, ?)",
                (number, subject, expires_at or now + MAX_TOKEN_SECONDS * 1000),
            )

    def newest(self) -> int:
        return _newest(self._database.query)

    def after(self, number: int) -> list[tuple[int, str, int]]:
        return self._database.query(
            "SELECT number, subject, expires_at FROM tutorlog_revocations "
            "WHERE number > ? ORDER BY number",
            [number],
        )

    def forget_expired(self) -> None:
        # A day late, for a server whose clock lags.
        expired, before = "FROM tutorlog_revocations WHERE expires_at < ?", [now_ms() - 86_400_000]
        if self._database.query(f"SELECT 1 {expired} LIMIT 1", before):
            with self._database.exclusively() as execute:
                execute(f"DELETE {expired}", before)


def _newest(execute: Execute) -> int:
    return execute("SELECT coalesce(max(number), 0) FROM tutorlog_revocations")[0][0]

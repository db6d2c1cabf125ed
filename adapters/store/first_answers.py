"""Idempotency keys for requests that belong to no chat."""

from typing import TypeVar

from msgspec.structs import astuple
from pydantic import BaseModel

from ..clock import now_ms
from .database import ON_SAME_KEY, Database
from .idempotency import KeyedRequest

T = TypeVar("T", bound=BaseModel)

# No chat can have the empty id.
_NO_CHAT = ""


def first_answer(database: Database, request: KeyedRequest[T], answer: T) -> T:
    now = now_ms()
    if earlier := request.earlier_answer(database, _NO_CHAT, now):
        return earlier
    row = request.remember(_NO_CHAT, answer, now)
    with database.exclusively() as execute:
        if not database.key_is_taken(execute, row, now):
            execute(
                f"INSERT INTO tutorlog_answers VALUES (?, ?, ?, ?, ?) {ON_SAME_KEY} "
                "WHERE tutorlog_answers.expires_at <= ?",
                (*astuple(row), now),
            )
    # A twin may have got in first.
    return request.earlier_answer(database, _NO_CHAT, now) or answer

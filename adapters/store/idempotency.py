"""Answers kept under callers' keys, so that a repeated command happens once."""

import hashlib
from dataclasses import dataclass, replace
from typing import Any, Generic, TypeVar

from msgspec import json
from pydantic import BaseModel

from ...domain.errors import ErasedChat, InvalidInput, KeyReused
from ..plain_json import mended
from .database import Database
from .rows import Answer, from_column, to_column

T = TypeVar("T", bound=BaseModel)

KEY_LIFETIME_MS = 24 * 60 * 60 * 1000
# Format 1's requests had none of these, so an empty one must not change a request's digest.
_LATER_FIELDS = frozenset({"tool_roles", "tenant", "metadata", "images"})


@dataclass(frozen=True, slots=True)
class KeyedRequest(Generic[T]):
    """Holds digests only: neither the key nor the request is stored."""

    key: str
    request: str
    answer_type: type[T]
    # It can make a chat, so its first answer may be under any chat id.
    creates: bool

    def within(self, tenant: str | None) -> "KeyedRequest[T]":
        return self if tenant is None else replace(self, key=digest(f"{self.key}{tenant}".encode()))

    def earlier_answer(self, database: Database, chat_id: str, now: int) -> T | None:
        sql = (
            "SELECT chat_id, request, answer FROM tutorlog_answers WHERE key = ? AND expires_at > ?"
        )
        values = [self.key, now]
        if database.is_sharded and not self.creates:
            # Looking under other chats would send every command to every shard.
            sql += " AND chat_id = ?"
            values.append(to_column(chat_id))
        # On Citus, and in format 1, a misused key can have a row under each of two chats.
        rows = database.query(sql, values)
        for _, request, answer in rows:
            if request == self.request:
                return self.answer_type.model_validate_json(answer)
        if not rows:
            return None
        first_chat, request, _ = rows[0]
        if not request:
            raise ErasedChat(f"chat {from_column(first_chat)!r} was erased")
        raise KeyReused("this idempotency key was first used for a different request")

    def remember(self, chat_id: str, answer: T, now: int) -> Answer:
        expires_at = now + KEY_LIFETIME_MS
        return Answer(
            to_column(chat_id), self.key, self.request, answer.model_dump_json(), expires_at
        )


def keyed(
    key: object, answer_type: type[T], *request: Any, creates: bool = False
) -> KeyedRequest[T] | None:
    if key is None:
        return None
    if not isinstance(key, str) or not key:
        raise InvalidInput("invalid idempotency_key: must be a text that is not empty")
    described = json.encode(request, enc_hook=_as_given, order="sorted")
    return KeyedRequest(digest(mended(key).encode()), digest(described), answer_type, creates)


def chat_under(database: Database, key: str, now: int) -> str | None:
    sql = "SELECT chat_id FROM tutorlog_answers WHERE key = ? AND expires_at > ?"
    rows = database.query(sql, [digest(mended(key).encode()), now])
    return from_column(rows[0][0]) if rows else None


def forget_expired(database: Database, now: int) -> None:
    """A little at a time, because the feed, and on SQLite every writer, waits meanwhile."""
    oldest = "SELECT expires_at FROM tutorlog_answers WHERE expires_at <= ? ORDER BY 1 LIMIT 1000"
    while rows := database.query(oldest, [now]):
        with database.exclusively() as execute:
            execute("DELETE FROM tutorlog_answers WHERE expires_at <= ?", rows[-1])


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


def _as_given(model: BaseModel) -> Any:
    given = model.model_dump()
    return {name: value for name, value in given.items() if value or name not in _LATER_FIELDS}

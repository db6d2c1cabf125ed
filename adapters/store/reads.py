"""Queries on the read-model tables."""

from dataclasses import replace
from functools import partial
from operator import itemgetter
from typing import Any

from ...domain import commands
from ...domain.chat import RULES_VERSION
from ...domain.errors import Refused
from ...domain.inputs import Input
from ...domain.lease import Lease
from ...domain.limits import MAX_PAGE_BYTES, MAX_PAGE_SIZE
from ...projections.active_problem import ActiveProblem
from ...projections.attempts import Attempt
from ...projections.findings import FINDING_KINDS
from ...projections.model import Page
from ...projections.standing import ChatCounts
from ...projections.summary import ChatState
from ..clock import now_ms
from .application import ChatApplication
from .chat_filter import ChatFilter
from .database import Row, Rows, marks
from .idempotency import chat_under
from .paging import cut, key_cursor, key_in, page_size
from .repository import require_present, state_now
from .rows import ATTEMPT_COLUMNS, attempt_from, from_column, skill_column, to_column
from .search import matching
from .states import problem_in, state_in
from .tenants import within
from .writer import Writer

_STATES = "SELECT chat_id, activity, rules, turn_id, turn_expires_at, {} FROM tutorlog_chats"
_USABLE = f"rules = {RULES_VERSION} AND NOT erased"
_STATE = f"{_STATES.format('state')} WHERE chat_id = ? AND {_USABLE}"
_BARE_STATE = f"SELECT state FROM tutorlog_chats WHERE chat_id = ? AND {_USABLE}"
_EVENT_AT = "(SELECT data FROM tutorlog_events e WHERE e.chat_id = a.chat_id AND e.version = a.{})"
_ATTEMPTS = (
    f"SELECT {', '.join(f'a.{name}' for name in ATTEMPT_COLUMNS)}, "
    f"{_EVENT_AT.format('position')} AS posing, {_EVENT_AT.format('closed_position')} AS closing "
    "FROM tutorlog_attempts a"
)
_NEWEST_FIRST = "activity DESC, chat_id DESC"
_SEARCHED_BY_INDEX = 1000
_WAITING = ("pending_problem", "pending_question")
_last_column = itemgetter(-1)
_URGENT = "~"
_COUNTED = ("needs_attention", "has_findings", "pending_question", "pending_problem")


class Reads:
    def __init__(self, app: ChatApplication, writer: Writer) -> None:
        self._app = app
        self._query = app.database.query
        self._find_text = app.database.find_text
        self._page = partial(app.database.query_page, most_bytes=MAX_PAGE_BYTES)
        self._writer = writer
        size, state = app.database.bytes_in.format("state"), app.database.undecoded.format("state")
        self._small_states = _STATES.format(f"CASE WHEN {size} <= ? THEN {state} END")

    def state(self, chat_id: str) -> ChatState:
        rows = self._query(_STATE, (to_column(chat_id),))
        return (_stored_state(rows[0]) if rows else None) or self._rebuilt_state(chat_id)

    def active_problem(self, chat_id: str) -> ActiveProblem | None:
        """The busiest read, so it leaves the rest of the state unparsed."""
        try:
            ((state,),) = self._query(_BARE_STATE, (to_column(chat_id),))
            return problem_in(state)
        except ValueError:
            return self.state(chat_id).active_problem

    def stored_states(self, chat_ids: list[str]) -> dict[str, ChatState]:
        """A page of bytes a query, leaving out any chat whose row cannot be used as it is."""
        found: dict[str, ChatState] = {}
        keys = set(map(to_column, chat_ids))
        while keys:
            wanted = f"chat_id IN ({marks(len(keys))}) AND {_USABLE}"
            rows, is_full = self._states(wanted, list(keys), len(keys), order="chat_id")
            found |= {from_column(row[0]): state for row in rows if (state := _stored_state(row))}
            keys = keys - {row[0] for row in rows} if is_full else None
        return found

    def _states(self, where: str, values: list[Any], count: int, order: str) -> tuple[Rows, bool]:
        """Measuring a page takes time, so first only states within their share of it are read."""
        rows = self._query(
            f"{self._small_states} WHERE {where}", [MAX_PAGE_BYTES // count, *values]
        )
        if all(map(_last_column, rows)):
            return rows, False
        sql = f"{_STATES.format('state')} WHERE {where}"
        return self._page(sql, values, order=order, texts=["state"])

    def summaries(
        self, wanted: ChatFilter, *, attention_first: bool, limit: int, cursor: str | None
    ) -> Page[ChatState]:
        size, parts = page_size(limit), [wanted]
        # A cursor that starts with the mark lies among the chats that need attention.
        is_urgent = attention_first and (cursor is None or str(cursor).startswith(_URGENT))
        if attention_first and wanted.needs_attention is None:
            parts = [replace(wanted, needs_attention=each) for each in (True, False)]
            parts = parts if is_urgent else parts[1:]
        after = None if cursor is None else key_in(str(cursor).removeprefix(_URGENT))
        rows, is_full = self._newest(parts[0], after, size + 1)
        urgent = set(rows) if is_urgent else set[Row]()
        if len(parts) > 1 and len(rows) <= size and not is_full:
            rest, is_full = self._newest(parts[1], None, size + 1 - len(rows))
            rows += rest

        def cursor_of(row: Row) -> str:
            return _URGENT * (row in urgent) + key_cursor(row[1], row[0])

        next_cursor = cut(rows, size, cursor_of, is_full=is_full)
        # A row under newer rules is listed as it stands, so that one such chat hides no others.
        states = [
            (row[2] >= RULES_VERSION and _stored_state(row))
            or self._rebuilt_state(from_column(row[0]))
            for row in rows
        ]
        return Page(items=states, next_cursor=next_cursor)

    def _newest(
        self, wanted: ChatFilter, after: tuple[int, str] | None, count: int
    ) -> tuple[Rows, bool]:
        if not wanted.waiting:
            return self._newest_where(wanted, after, count)
        # Each half has an index, and their union has none.
        halves = [self._newest_where(wanted, after, count, half) for half in _WAITING]
        # A half that is full of bytes tells nothing of what lies past its last row.
        ends = [_place_of(rows[-1]) for rows, is_full in halves if is_full]
        found = {row[0]: row for rows, _ in halves for row in rows}.values()
        known = (row for row in found if all(_place_of(row) >= end for end in ends))
        return sorted(known, key=_place_of, reverse=True)[:count], bool(ends)

    def _newest_where(
        self, wanted: ChatFilter, after: tuple[int, str] | None, count: int, *also: str
    ) -> tuple[Rows, bool]:
        where, values = wanted.conditions(now_ms())
        where += also
        if after is not None:
            where.append("(activity, chat_id) < (?, ?)")
            values += after

        def page(*more: str, order: str = _NEWEST_FIRST) -> tuple[Rows, bool]:
            sql = f"{' AND '.join([*where, *more])} ORDER BY {order} LIMIT ?"
            return self._states(sql, [*values, count], count, order=_NEWEST_FIRST)

        if not (wanted.q and wanted.q.strip()):
            return page()
        # An index finds a common word at once, but is the slow way through a whole table.
        edge = self._query(
            f"SELECT activity FROM tutorlog_chats WHERE {' AND '.join(where)} "
            f"ORDER BY {_NEWEST_FIRST} LIMIT 1 OFFSET {_SEARCHED_BY_INDEX}",
            values,
        )
        match, words = matching(wanted.q, self._find_text, titles_only=wanted.titles_only)
        values += words
        if not edge:
            return page(match)
        rows, is_full = page(match, f"activity >= {edge[0][0]:d}")
        if is_full or len(rows) == count:
            return rows, is_full
        return page(match, order="activity + 0 DESC, chat_id DESC")

    def counts(self, tenant: str | None, learner: str | None, up_to: int) -> ChatCounts:
        everyone = ChatFilter(tenant=tenant, learner=learner)
        filters = [replace(everyone, finding=kind) for kind in FINDING_KINDS]
        filters += [replace(everyone, **{flag: True}) for flag in _COUNTED]
        conditions = [each.conditions(now_ms()) for each in filters]
        # With an order, the planner reads each condition's own index and stops at the limit.
        counts = ", ".join(
            f"(SELECT count(*) FROM (SELECT 1 FROM tutorlog_chats WHERE {' AND '.join(where)} "
            f"ORDER BY {_NEWEST_FIRST} LIMIT {up_to:d}) AS found)"
            for where, _ in conditions
        )
        (row,) = self._query(f"SELECT {counts}", [v for _, values in conditions for v in values])
        return ChatCounts(
            up_to=up_to,
            findings=dict(zip(FINDING_KINDS, row, strict=False)),
            **dict(zip(_COUNTED, row[len(FINDING_KINDS) :], strict=True)),
        )

    def attempts(
        self,
        *,
        tenant: str | None,
        chat_id: str | None,
        learner: str | None,
        skill: str | None,
        limit: int | None,
        cursor: str | None,
    ) -> Page[Attempt]:
        sql, leading, where = _ATTEMPTS, "a", list[str]()
        values: list[Any] = []
        if skill is not None:
            sql += " JOIN tutorlog_attempt_skills s USING (chat_id, position)"
            where.append("s.skill = ?")
            values.append(skill_column(skill))
            leading = "s" if chat_id is None and learner is None else "a"
        if chat_id is not None:
            where.append("a.chat_id = ?")
            values.append(to_column(chat_id))
        owners, names = within(tenant, learner, "a.")
        where, values = where + owners, values + names
        order = f"{leading}.chat_id, {leading}.position"
        where.append(f"({order}) > (?, ?)")
        sql += f" WHERE {' AND '.join(where)} ORDER BY {order} LIMIT ?"
        size = page_size(MAX_PAGE_SIZE if limit is None else limit)
        attempts: list[Attempt] = []
        while True:
            position, key = (0, "") if cursor is None else key_in(cursor)
            # An attempt's texts all come from these two events.
            rows, is_full = self._page(
                sql,
                [*values, key, position, size + 1],
                order="chat_id, position",
                texts=["posing", "closing"],
            )
            cursor = cut(rows, size, lambda row: key_cursor(row[1], row[0]), is_full=is_full)
            attempts += map(attempt_from, rows)
            if limit is not None or cursor is None:
                return Page(items=attempts, next_cursor=cursor)

    def attempts_around(self, chat_id: str, first: int, last: int) -> list[Attempt]:
        """Those that were posed, or may have been closed, between these positions."""
        key = to_column(chat_id)
        rows = self._query(
            f"{_ATTEMPTS} WHERE chat_id = ? AND position <= ? AND position >= coalesce(("
            "SELECT position FROM tutorlog_attempts WHERE chat_id = ? AND position < ? "
            "AND closed_position IS NOT NULL ORDER BY position DESC LIMIT 1), ?) "
            "AND (position >= ? OR closed_position IS NOT NULL)",
            (key, last, key, first, first, first),
        )
        return [attempt_from(row) for row in rows]

    def accepts(self, chat: str, given: Input) -> bool:
        """Whether the chat would take this input now. It is tried on a copy that is not saved."""
        try:
            commands.send(require_present(self._app.chats.load(chat)), given)
        except Refused:
            return False
        return True

    def chat_under(self, key: str) -> str | None:
        """The chat in which a command was stored under this idempotency key, if one was."""
        return chat_under(self._app.database, key, now_ms())

    def _rebuilt_state(self, chat_id: str) -> ChatState:
        """A damaged row is left for `heal` to report, and one under older rules is refolded."""
        chat = require_present(self._app.chats.load(chat_id))
        is_older = chat.stored.rules < RULES_VERSION
        return self._writer.transact(chat_id, state_now) if is_older else state_now(chat)


def _place_of(row: Row) -> tuple[int, str]:
    return row[1], row[0]


def _stored_state(row: tuple[Any, ...]) -> ChatState | None:
    _, _, _, turn_id, turn_expires_at, stored = row
    try:
        state = state_in(stored)
    except ValueError:
        return None
    if turn_id and Lease(turn_id, turn_expires_at).is_held(now_ms()):
        return state.during_turn()
    return state

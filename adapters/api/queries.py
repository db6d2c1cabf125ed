"""The half of `TutorLog` that reads."""

import os
from collections.abc import Sequence
from typing import Self

from ...domain.errors import InvalidInput, TutorLogError, Unavailable
from ...domain.limits import MAX_PAGE_SIZE
from ...domain.records import record_of
from ...domain.values import JsonObject
from ...projections.active_problem import ActiveProblem
from ...projections.attempts import Attempt
from ...projections.learner_view import Message
from ...projections.log_entries import FeedEntry, FeedPage, LogEntry, entry_fields
from ...projections.model import Page
from ...projections.replay import Report
from ...projections.summary import ChatState, state_of
from ...projections.transcript.neutral import Transcript
from ..formats.habits import Habits
from ..formats.registry import FormatName, ProviderName
from ..store.application import DEFAULT_TIMEOUT, ChatApplication
from ..store.history import History
from ..store.paging import MAX_POSITION, bounded, page_size
from ..store.reads import Reads
from ..store.writer import Writer
from .arguments import optional_text, text
from .transcripts import Transcripts, tools

_LONGEST_TIMEOUT = 24 * 3600


class Queries:
    def __init__(
        self,
        database: str | os.PathLike[str] | None = None,
        *,
        create: bool = True,
        timeout: float = DEFAULT_TIMEOUT,
    ) -> None:
        """Open a SQLite path or a `postgresql://` URL: by default `TUTORLOG_DB`, or tutorlog.db.

        `timeout` is how many seconds a command waits for other writers.
        """
        if not 0 <= timeout <= _LONGEST_TIMEOUT:
            raise InvalidInput(f"invalid timeout: must be from 0 to {_LONGEST_TIMEOUT} seconds")
        env = {} if database is None else {"TUTORLOG_DB": os.fspath(database)}
        self._app = ChatApplication(env, create=create, timeout=timeout)
        self._writer = Writer(self._app, timeout)
        self._reads = Reads(self._app, self._writer)
        self._history = History(self._app, self._reads)
        self.transcripts = Transcripts(self._app)
        self.habits = Habits(self.transcripts.recent_replies)

    def close(self) -> None:
        self._app.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def ping(self) -> None:
        """Raises a `StoreError` unless the database answers."""
        self._app.database.query("SELECT format FROM tutorlog_meta")

    def state(self, chat: str, *, at: int | None = None) -> ChatState:
        """The state now, from one row; or after the event `at`, by replay."""
        if at is None:
            return self._reads.state(text(chat, "chat"))
        return state_of(self._history.replay(text(chat, "chat"), at).chat)

    def states(self, chats: Sequence[str]) -> list[ChatState | TutorLogError]:
        """Several states at the cost of one query. A chat that has none gives its error."""
        chat_ids = [text(chat, "chat") for chat in chats]
        if isinstance(chats, str) or len(chat_ids) > MAX_PAGE_SIZE:
            raise InvalidInput(f"invalid chats: must be a list of up to {MAX_PAGE_SIZE} ids")
        stored = self._reads.stored_states(chat_ids) if chat_ids else {}

        def alone(chat_id: str) -> ChatState | TutorLogError:
            try:
                return self._reads.state(chat_id)
            except Unavailable:
                raise
            except TutorLogError as error:
                return error

        return [stored.get(chat_id) or alone(chat_id) for chat_id in chat_ids]

    def active_problem(self, chat: str) -> ActiveProblem | None:
        return self._reads.state(text(chat, "chat")).active_problem

    def summaries(
        self,
        *,
        kind: str | None = None,
        learner: str | None = None,
        pending_problem: bool | None = None,
        needs_continuation: bool | None = None,
        has_findings: bool | None = None,
        limit: int = 50,
        cursor: str | None = None,
    ) -> Page[ChatState]:
        """Newest activity first. `has_findings` is as of a chat's last import or heal."""
        return self._reads.summaries(
            kind=optional_text(kind, "kind"),
            learner=optional_text(learner, "learner"),
            flags={
                "pending_problem": pending_problem,
                "needs_continuation": needs_continuation,
                "findings > 0": has_findings,
            },
            limit=limit,
            cursor=cursor,
        )

    def messages(
        self,
        chat: str,
        *,
        limit: int | None = None,
        cursor: str | int | None = None,
        newest_first: bool = False,
    ) -> Page[Message]:
        """The chat as its learner may see it. A message's `position` also works as a cursor."""
        return self._history.messages(text(chat, "chat"), limit, cursor, newest_first=newest_first)

    def attempts(
        self,
        chat: str | None = None,
        *,
        learner: str | None = None,
        skill: str | None = None,
        limit: int | None = None,
        cursor: str | None = None,
    ) -> Page[Attempt]:
        """One for each cleanly posed problem, ordered by chat id and position."""
        if chat is not None:
            # An unknown chat is an error, not an empty list.
            self.state(chat)
        return self._reads.attempts(
            chat_id=optional_text(chat, "chat"),
            learner=optional_text(learner, "learner"),
            skill=optional_text(skill, "skill"),
            limit=limit,
            cursor=cursor,
        )

    def transcript(
        self,
        chat: str,
        format: FormatName,  # noqa: A002
        *,
        max_messages: int | None = None,
    ) -> JsonObject:
        """A request's `messages`, and `system` for Anthropic. It holds hidden solutions."""
        return self.transcripts.rendered(text(chat, "chat"), format, max_messages)

    def neutral_transcript(self, chat: str, *, max_messages: int | None = None) -> Transcript:
        """The repaired transcript in no provider's format, for a renderer of your own."""
        return self.transcripts.neutral(text(chat, "chat"), max_messages)

    @staticmethod
    def tools(format: ProviderName) -> list[JsonObject]:  # noqa: A002
        """A request's `tools`: `problem` and `conclude`."""
        return tools(format)

    def report(self, chat: str, *, at: int | None = None) -> Report:
        """Replay the log for the state, the result-blind reading and the findings."""
        report = self._history.replay(text(chat, "chat"), at).report()
        return report.during_turn() if at is None and self.state(chat).turn_running else report

    def export(self, chat: str) -> JsonObject:
        """The chat as a chat record."""
        return record_of(self._history.events(text(chat, "chat")))

    def events(
        self,
        chat: str,
        *,
        limit: int | None = None,
        cursor: str | int | None = None,
        newest_first: bool = False,
    ) -> Page[LogEntry]:
        """The chat's raw events. They hold hidden solutions: keep them from learners."""
        return self._history.entries(text(chat, "chat"), limit, cursor, newest_first=newest_first)

    def feed(self, after: int = 0, *, limit: int = 100) -> FeedPage:
        """All chats' events past a position, each once. An empty page means you have caught up."""
        after = bounded(after, "after", 0, MAX_POSITION)
        to_event = self._app.chat_mapper.to_domain_event
        entries = [
            FeedEntry(position=notification.id, **entry_fields(to_event(notification)))
            for notification in self._app.chat_recorder.feed.read(after, page_size(limit))
        ]
        return FeedPage(items=entries, next=entries[-1].position if entries else after)

    def feed_head(self) -> int:
        """The newest position: pass it as `after` to follow only what happens from now on."""
        return self._app.chat_recorder.feed.head()

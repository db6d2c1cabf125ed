"""`TutorLog`: queries and commands, and the work on whole chats and whole logs."""

import re
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from pydantic import BaseModel

from ...domain.errors import InvalidInput
from ...domain.records import Record, events_to_import
from ..importing.documents import read_document
from ..store.edit import Edit, now_ms, replayed, require_present
from ..store.erasure import LearnerErasure
from ..store.first_answers import first_answer
from ..store.heal import Healer, HealReport
from ..store.idempotency import forget_expired, keyed
from .answers import Imported
from .arguments import compiled, optional_text, text
from .commands import Commands

T = TypeVar("T", bound=BaseModel)


class TutorLog(Commands):
    """Tutoring chats on an append-only log. Safe to share between threads."""

    def import_record(
        self,
        record: Any,
        *,
        learner: str | None = None,
        error_pattern: str | re.Pattern[str] | None = None,
        idempotency_key: str | None = None,
    ) -> Imported:
        """Store a chat record, an OpenAI or Anthropic history, or a pi session's list of lines."""
        learner = optional_text(learner, "learner")
        if not isinstance(record, Record):
            record = read_document(record, learner=learner, error_pattern=compiled(error_pattern))
        chat_id = record.id

        def decide(edit: Edit) -> Imported:
            logged = edit.logged()
            replay = replayed(chat_id, logged)
            if logged:
                require_present(replay.chat)
            events = events_to_import(record, logged, edit.now)
            if not events:
                edit.open()
                report = replay.report()
                if edit.state().turn_running:
                    report = report.during_turn()
                return Imported(**vars(report), outcome="unchanged")
            replay.extend(events)
            report = replay.report()
            draft = edit.rewrite(replay, findings=len(report.findings))
            draft.admit(None)
            draft.events += events
            return Imported(**vars(report), outcome="updated" if logged else "created")

        request = keyed(idempotency_key, Imported, "import", record, creates=True)
        return self._writer.transact(chat_id, decide, request)

    def erase(self, chat: str | None = None, *, learner: str | None = None) -> list[str]:
        """Remove a chat, or all of a learner's, for good. Answers with the ids that it retired."""
        if chat is not None and learner is None:
            erased = [text(chat, "chat")]
            self._writer.transact(erased[0], Edit.erase)
        elif chat is None and learner is not None:
            erasure = LearnerErasure(self._app.database, self._writer, text(learner, "learner"))
            erased = erasure.run(self.heal)
        else:
            raise InvalidInput("name either a chat or a learner to erase")
        for chat_id in erased:
            self.transcripts.forget(chat_id)
        self._app.database.drop_deleted_text()
        return erased

    def heal(
        self,
        chats: Iterable[str] | None = None,
        *,
        dry_run: bool = False,
        progress: Callable[[int, int], None] = lambda done, total: None,
    ) -> HealReport:
        """Replay these chats, or all, and repair the read models that differ."""
        named = [chats] if isinstance(chats, str) else chats
        chat_ids = None if named is None else [text(chat, "chat") for chat in named]
        report = Healer(self._app, self._writer).heal(chat_ids, dry_run=dry_run, progress=progress)
        if not dry_run:
            forget_expired(self._app.database, now_ms())
        return report

    def first_answer(self, idempotency_key: str | None, request: BaseModel, answer: T) -> T:
        """For a request that changes no chat: `answer`, unless this key already has one."""
        keyed_request = keyed(idempotency_key, type(answer), request, creates=True)
        return first_answer(self._app.database, keyed_request, answer) if keyed_request else answer

    def maintain(self) -> None:
        """Refold rows under older rules, forget expired keys, and finish erasures on disk."""
        Healer(self._app, self._writer).refold_older_rows()
        forget_expired(self._app.database, now_ms())
        self._app.database.sweep()

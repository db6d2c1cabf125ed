"""`TutorLog`: the public methods. Each checks its arguments, and hands the work to one part."""

import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import datetime
from functools import partial
from typing import Any, Self, TypeVar

from pydantic import BaseModel

from ...domain import commands, dismissal, retraction, stopping
from ...domain.chat import Chat
from ...domain.declarations import ToolRoles, declaration_of
from ...domain.errors import InvalidInput, TutorLogError, Unavailable, UnknownChat
from ...domain.inputs import Pick
from ...domain.limits import MAX_PAGE_SIZE
from ...domain.records import Record, record_of
from ...domain.values import JsonObject, as_object, moment_of
from ...projections.active_problem import ActiveProblem
from ...projections.attempts import Attempt
from ...projections.findings import FindingKind
from ...projections.learner_view import Message
from ...projections.log_entries import FeedEntry, FeedPage, LogEntry, entry_fields
from ...projections.model import Items, Page
from ...projections.progress import SkillProgress, SkillResults
from ...projections.replay import Report
from ...projections.standing import ChatCounts
from ...projections.summary import ChatState
from ...projections.transcript.neutral import Transcript
from ...projections.transcript.remedies import NO_BUDGET, remedy
from ...projections.usage import Usage
from ..clock import now_ms
from ..formats.habits import Habits
from ..formats.record import RECORD
from ..formats.refusals import refusal_in
from ..formats.registry import FormatName, ProviderName, ReplyFormatName
from ..formats.replies import read_reply
from ..importing.documents import read_document
from ..importing.files import Found
from ..importing.identity import Siblings
from ..plain_json import checked, plain
from ..spans import traced
from ..store import sums, totals
from ..store.application import DEFAULT_TIMEOUT, ChatApplication
from ..store.chat_filter import ChatFilter
from ..store.erasure import LearnerErasure, erase_chat
from ..store.first_answers import first_answer
from ..store.heal import Healer, HealReport
from ..store.history import History
from ..store.idempotency import forget_expired, keyed
from ..store.imports import Imports
from ..store.paging import MAX_POSITION, bounded, page_size
from ..store.reads import Reads
from ..store.repository import state_now
from ..store.revocations import Revocations, learner_subject
from ..store.tenants import owner_of, tenant_of
from ..store.totals import UsageBy
from ..store.writer import Writer
from .answers import Imported, Step, TurnLease, step_of
from .arguments import (
    CHAT_CHANGES,
    INPUT,
    LEASE_SECONDS,
    NEW_CHAT,
    RESULT,
    InputLike,
    RolesLike,
    compiled,
    declared,
    moment,
    optional_text,
    roles_of,
    text,
)
from .chats import Chats
from .leases import DEFAULT_LEASE_SECONDS, Leases
from .photos import ImageFile, file_of, photos_in
from .tenancy import derived_id, in_tenant
from .transcripts import Transcripts, limits_of, tools
from .turn import Turn

T = TypeVar("T", bound=BaseModel)

_LONGEST_TIMEOUT = 24 * 3600


class TutorLog:
    """Tutoring chats on an append-only log. Safe to share between threads.

    A command is one transaction. Repeated with its `idempotency_key`, it gives the first answer
    and appends nothing.
    """

    def __init__(
        self,
        database: str | os.PathLike[str] | None = None,
        *,
        create: bool = True,
        timeout: float = DEFAULT_TIMEOUT,
        tool_roles: RolesLike | None = None,
    ) -> None:
        """Open a SQLite path or a `postgresql://` URL: by default `TUTORLOG_DB`, or tutorlog.db.

        `timeout` is how many seconds a command waits for other writers. `tool_roles` are those of
        the chats that it starts or imports, unless they name their own.
        """
        if not 0 <= timeout <= _LONGEST_TIMEOUT:
            raise InvalidInput(f"invalid timeout: must be from 0 to {_LONGEST_TIMEOUT} seconds")
        self._tool_roles = declared(tool_roles)
        self._usual_roles = roles_of(self._tool_roles)
        env = {} if database is None else {"TUTORLOG_DB": os.fspath(database)}
        self._app = ChatApplication(env, create=create, timeout=timeout)
        self.timeout = timeout
        self._writer = Writer(self._app, timeout)
        self._imports = Imports(self._app.database, self._app.chats.whole_log)
        self._chats = Chats(self._writer, self._app.chats, self._imports)
        self._leases = Leases(self._writer, self._app.chat_events, self._app.database)
        self.salvage = self._leases.salvage
        self.reads = Reads(self._app, self._writer)
        self._history = History(self._app, self.reads)
        self.transcripts = Transcripts(self._app)
        self.revocations = Revocations(self._app.database)
        self.owner_of = partial(owner_of, self._app.database)
        self.habits = Habits(self.transcripts.recent_replies)
        try:
            # Queries across chats touch none of them, so they would miss those of an older format.
            Healer(self._app, self._writer).refold_older_rows()
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._app.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def ping(self) -> None:
        """Raises a `StoreError` unless the database answers."""
        self._app.database.query("SELECT format FROM tutorlog_meta")

    # Commands

    @traced
    def start_chat(
        self,
        *,
        kind: str = "practice",
        title: str = "",
        learner: str | None = None,
        picks: Sequence[Pick | Mapping[str, Any]] = (),
        id: str | None = None,  # noqa: A002
        tenant: str | None = None,
        metadata: Mapping[str, Any] | None = None,
        derive_id: bool = False,
        tool_roles: RolesLike | None = None,
        idempotency_key: str | None = None,
    ) -> ChatState:
        given: JsonObject = {
            "id": id,
            "kind": kind,
            "title": title,
            "learner": learner,
            "picks": picks,
            "tenant": tenant,
            "metadata": metadata,
        }
        given["tool_roles"] = self._tool_roles if tool_roles is None else tool_roles
        new = checked(NEW_CHAT, given, "chat")
        if derive_id and new.tenant and new.id:
            new = new.model_copy(update={"id": derived_id(self._app.database, new.tenant, new.id)})
        return self._chats.start(new, idempotency_key)

    @traced
    def update(self, chat: str, *, idempotency_key: str | None = None, **changes: Any) -> ChatState:
        """Change any of `title`, `learner`, `metadata` and, in a teach chat, `coverage`."""
        wanted = checked(CHAT_CHANGES, changes, "change")
        return self._chats.update(text(chat, "chat"), wanted, idempotency_key)

    @traced
    def send(
        self, chat: str, learner_input: InputLike, *, idempotency_key: str | None = None
    ) -> ChatState:
        """Record a learner's input, without taking a turn."""
        given = checked(INPUT, learner_input, "input")
        decide = partial(commands.send, given=given, photos=photos_in(given))
        return self._run(chat, decide, idempotency_key, "send", given)

    @traced
    def stop(self, chat: str, *, idempotency_key: str | None = None) -> ChatState:
        """End the running turn, in any process, with no reply owed. With none, it does nothing."""
        return self._run(chat, stopping.stop, idempotency_key, "stop")

    @traced
    def dismiss(
        self,
        chat: str,
        problem_call_id: str,
        *,
        position: int | None = None,
        idempotency_key: str | None = None,
    ) -> ChatState:
        """Set the active problem aside. It starts no turn, and works during one."""
        call_id = text(problem_call_id, "problem_call_id")

        def decide(loaded: Chat) -> None:
            dismissal.dismiss(loaded, call_id, position)

        return self._run(chat, decide, idempotency_key, "dismiss", call_id, position)

    @traced
    def record_step(
        self,
        chat: str,
        message: Any,
        *,
        format: ReplyFormatName = "record",  # noqa: A002
        turn_id: str | None = None,
        idempotency_key: str | None = None,
    ) -> Step:
        """Record a model's reply, with the gate's answers to the calls that it decides."""
        chat, turn_id = text(chat, "chat"), optional_text(turn_id, "turn_id")
        given = read_reply(message, format)
        reply = given if format == RECORD.name else self.habits.judged(chat, given)

        def decide(loaded: Chat) -> Step:
            decided = commands.record_step(loaded, reply, turn_id)
            return step_of(loaded, reply, decided, state_now(loaded))

        request = keyed(idempotency_key, Step, "step", chat, given.as_json(), turn_id)
        return self._writer.transact(chat, decide, request)

    @traced
    def record_result(
        self,
        chat: str,
        call_id: str,
        text: str | Sequence[Mapping[str, Any]],
        *,
        is_error: bool = False,
        details: Any = None,
        position: int | None = None,
        turn_id: str | None = None,
        idempotency_key: str | None = None,
    ) -> ChatState:
        """Answer an open call, with a text or with a list of text and image blocks."""
        fields = {"call_id": call_id, "text": text, "is_error": is_error, "details": details}
        given = checked(RESULT, {**fields, "position": position}, "result")
        turn_id = optional_text(turn_id, "turn_id")

        def decide(loaded: Chat) -> None:
            commands.record_result(
                loaded,
                given.call_id,
                given.text,
                is_error=given.is_error,
                details=given.details,
                position=given.position,
                turn_id=turn_id,
            )

        return self._run(chat, decide, idempotency_key, "result", given, turn_id)

    @traced
    def await_approval(
        self,
        chat: str,
        call_id: str,
        *,
        position: int | None = None,
        turn_id: str | None = None,
        idempotency_key: str | None = None,
    ) -> ChatState:
        """Mark an open call as waiting for a person. A denial is an errored result."""
        named = text(call_id, "call_id"), position, optional_text(turn_id, "turn_id")

        def decide(loaded: Chat) -> None:
            commands.await_approval(loaded, *named)

        return self._run(chat, decide, idempotency_key, "approval", *named)

    @traced
    def retract_step(
        self, chat: str, *, turn_id: str | None = None, idempotency_key: str | None = None
    ) -> ChatState:
        """Take back the newest reply and its results. A reply is then owed again."""
        turn_id = optional_text(turn_id, "turn_id")
        decide = partial(retraction.retract_step, turn_id=turn_id)
        return self._run(chat, decide, idempotency_key, "retraction", turn_id)

    @traced
    def retract_input(self, chat: str, *, turn_id: str | None = None) -> ChatState:
        """Take back the newest input, if it is a text, and all since. A reply is still owed."""
        turn_id = optional_text(turn_id, "turn_id")

        def decide(loaded: Chat) -> None:
            loaded.admit(turn_id)
            retraction.retract_input(loaded)

        return self._run(chat, decide, None)

    @traced
    def compact(
        self,
        chat: str,
        summary: str,
        first_kept_message_id: str,
        *,
        spent: Mapping[str, Any] | None = None,
        turn_id: str | None = None,
        idempotency_key: str | None = None,
    ) -> ChatState:
        """In transcripts, put the summary in place of all before a message. The log keeps all."""
        summary = text(plain(summary, "summary"), "summary")
        first_kept = text(first_kept_message_id, "first_kept_message_id")
        turn_id = optional_text(turn_id, "turn_id")
        cost = as_object(plain(spent, "spent"))
        self._history.require_message(text(chat, "chat"), first_kept)

        def decide(loaded: Chat) -> None:
            commands.compact(loaded, summary, first_kept, turn_id, cost)

        return self._run(chat, decide, idempotency_key, "compact", summary, first_kept, turn_id)

    @traced
    def recover(
        self,
        chat: str,
        error: BaseException | str,
        *,
        status: int | None = None,
        max_messages: int | None = None,
        max_tokens: int | None = None,
        turn_id: str | None = None,
    ) -> bool:
        """If the history caused a provider's error, do without that cause and answer true.

        `error` is the client's exception, or the provider's words with their HTTP `status`. The
        limits are those of the transcript that was sent.
        """
        chat, limits = text(chat, "chat"), limits_of(max_messages, max_tokens)
        refusal = refusal_in(error, status)
        fact = refusal and self.transcripts.read(
            chat, limits, lambda view: remedy(view, limits, refusal.cause, refusal.window)
        )
        if fact:
            turn_id = optional_text(turn_id, "turn_id")
            self._run(chat, partial(commands.note_recovery, remedy=fact, turn_id=turn_id), None)
        return fact not in (None, NO_BUDGET)

    @traced
    def take_lease(
        self,
        chat: str,
        learner_input: InputLike,
        *,
        seconds: float = DEFAULT_LEASE_SECONDS,
        hold: bool = False,
        brief: bool = False,
        idempotency_key: str | None = None,
    ) -> TurnLease:
        """Record the input and hold the chat. `turn` does this and keeps the lease alive."""
        chat, given = text(chat, "chat"), checked(INPUT, learner_input, "input")
        seconds = checked(LEASE_SECONDS, seconds, "seconds")
        return self._leases.take(
            chat, given, seconds, idempotency_key, hold=bool(hold), brief=brief
        )

    def turn(
        self,
        chat: str,
        learner_input: InputLike,
        *,
        seconds: float = DEFAULT_LEASE_SECONDS,
        hold: bool = False,
        brief: bool = False,
        idempotency_key: str | None = None,
    ) -> Turn:
        """Record the input and hold the chat, which is free `seconds` after this process dies.

        With `hold`, the lease lasts until the block ends, so that the model can be asked again.
        With `brief`, a sitting starts with a note for the model on the skills that are due.

        Repeated with its key, a finished turn has ended, one that was cut off goes on where it
        stopped, and one that is running raises `TurnRunning`.
        """
        lease = self.take_lease(
            chat,
            learner_input,
            seconds=seconds,
            hold=hold,
            brief=brief,
            idempotency_key=idempotency_key,
        )
        left = self._leases.resume(lease, seconds) if lease.repeated else lease
        if isinstance(left, TurnLease):
            return Turn(self, left, seconds)
        return Turn(self, lease.model_copy(update={"state": left}), seconds, is_over=True)

    def renew_lease(
        self, chat: str, turn_id: str, *, seconds: float = DEFAULT_LEASE_SECONDS
    ) -> TurnLease:
        turn_id, seconds = text(turn_id, "turn_id"), checked(LEASE_SECONDS, seconds, "seconds")
        return self._leases.renew(text(chat, "chat"), turn_id, seconds)

    @traced
    def release_lease(self, chat: str, turn_id: str) -> ChatState:
        """Does nothing if that turn has already ended."""
        return self._leases.release(text(chat, "chat"), turn_id)

    def _run(
        self, chat: str, command: Callable[[Chat], None], key: str | None, *described: Any
    ) -> ChatState:
        def decide(loaded: Chat) -> ChatState:
            command(loaded)
            return state_now(loaded)

        chat = text(chat, "chat")
        return self._writer.transact(chat, decide, keyed(key, ChatState, chat, *described))

    # Whole chats and whole logs

    @traced
    def import_record(
        self,
        record: Any,
        *,
        format: str | None = None,  # noqa: A002
        learner: str | None = None,
        tenant: str | None = None,
        derive_id: bool = False,
        tool_roles: RolesLike | None = None,
        error_pattern: str | re.Pattern[str] | None = None,
        idempotency_key: str | None = None,
    ) -> Imported:
        """Store a chat record, a history in any format, or a pi session's list of lines."""
        learner = optional_text(learner, "learner")
        siblings = Siblings()
        if isinstance(record, Found):
            record, siblings = record.record, record.siblings
        elif not isinstance(record, Record):
            record = read_document(
                record, format_name=format, learner=learner, error_pattern=compiled(error_pattern)
            )
        tenant = optional_text(tenant, "tenant")
        record = in_tenant(self._app.database, record, tenant, derive_id=derive_id)
        record, usual = record.under(roles_of(tool_roles)), self._usual_roles
        return self._chats.import_record(record, siblings, usual, idempotency_key)

    @traced
    def erase(
        self, chat: str | None = None, *, learner: str | None = None, tenant: str | None = None
    ) -> list[str]:
        """Remove a chat, or all of a learner's, for good. Answers with the ids that it retired."""
        tenant = optional_text(tenant, "tenant")
        if chat is not None and learner is None:
            erased = [text(chat, "chat")]
            if tenant is not None and tenant_of(self._app.database, erased[0]) != tenant:
                raise UnknownChat(f"no chat has the id {chat!r}")
            self._imports.before_erasure(chat=erased[0])
            erase_chat(self._app, self._writer, erased[0])
        elif chat is None and learner is not None:
            learner = text(learner, "learner")
            self.revocations.add(learner_subject(tenant, learner))
            self._imports.before_erasure(learner=learner)
            erased = LearnerErasure(self._app, self._writer, learner, tenant).run(self.heal)
            # An erasure that was cut short has left chats that no longer name them.
            sums.keep_up(self._app.database)
        else:
            raise InvalidInput("name either a chat or a learner to erase")
        for chat_id in erased:
            self.transcripts.forget(chat_id)
        sums.forget(self._app.database, erased)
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
            sums.heal(self._app.database, chat_ids)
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
        self.revocations.forget_expired()
        sums.keep_up(self._app.database)
        self._app.database.sweep()

    # Queries

    def state(self, chat: str, *, at: int | None = None) -> ChatState:
        """The state now, from one row; or after the event `at`, by replay."""
        if at is None:
            return self.reads.state(text(chat, "chat"))
        return self._history.replay(text(chat, "chat"), at).state()

    def states(self, chats: Sequence[str]) -> list[ChatState | TutorLogError]:
        """Several states at the cost of one query. A chat that has none gives its error."""
        chat_ids = [text(chat, "chat") for chat in chats]
        if isinstance(chats, str) or len(chat_ids) > MAX_PAGE_SIZE:
            raise InvalidInput(f"invalid chats: must be a list of up to {MAX_PAGE_SIZE} ids")
        stored = self.reads.stored_states(chat_ids) if chat_ids else {}

        def alone(chat_id: str) -> ChatState | TutorLogError:
            try:
                return self.reads.state(chat_id)
            except Unavailable:
                raise
            except TutorLogError as error:
                return error

        return [stored.get(chat_id) or alone(chat_id) for chat_id in chat_ids]

    def tool_roles(self, chat: str) -> ToolRoles:
        """Those that the chat was started with, or its kind's defaults."""
        roles = self._history.roles(text(chat, "chat"))
        return ToolRoles.model_validate(declaration_of(roles))

    def active_problem(self, chat: str) -> ActiveProblem | None:
        return self.reads.active_problem(text(chat, "chat"))

    def summaries(
        self,
        *,
        kind: str | None = None,
        learner: str | None = None,
        tenant: str | None = None,
        q: str | None = None,
        titles_only: bool = False,
        pending_problem: bool | None = None,
        pending_question: bool | None = None,
        waiting: bool = False,
        needs_continuation: bool | None = None,
        needs_attention: bool | None = None,
        has_findings: bool | None = None,
        finding: FindingKind | None = None,
        attention_first: bool = False,
        limit: int = 50,
        cursor: str | None = None,
    ) -> Page[ChatState]:
        """Newest activity first. `q` is part of a title, id, learner or source, in any case."""
        wanted = ChatFilter(
            kind=optional_text(kind, "kind"),
            learner=optional_text(learner, "learner"),
            tenant=optional_text(tenant, "tenant"),
            q=optional_text(q, "q"),
            titles_only=titles_only,
            pending_problem=pending_problem,
            pending_question=pending_question,
            waiting=waiting,
            needs_continuation=needs_continuation,
            needs_attention=needs_attention,
            has_findings=has_findings,
            finding=finding,
        )
        return self.reads.summaries(
            wanted, attention_first=attention_first, limit=limit, cursor=cursor
        )

    def counts(
        self, *, learner: str | None = None, tenant: str | None = None, up_to: int = 100
    ) -> ChatCounts:
        """How many chats need attention, wait, or have each kind of finding."""
        whose = optional_text(tenant, "tenant"), optional_text(learner, "learner")
        return self.reads.counts(*whose, bounded(up_to, "up_to", 1, MAX_POSITION))

    def progress(
        self, learner: str, *, tenant: str | None = None, at: datetime | None = None
    ) -> Items[SkillProgress]:
        """Each skill, soonest due first, with the chance of recalling it now or `at` a time."""
        whose = text(learner, "learner"), optional_text(tenant, "tenant")
        when = moment_of(now_ms()) if at is None else moment(at, "at")
        return Items(items=totals.progress(self._app.database, *whose, when))

    def skills(self, *, tenant: str | None = None) -> Items[SkillResults]:
        """Each skill's concluded attempts, across learners."""
        return Items(items=totals.skills(self._app.database, optional_text(tenant, "tenant")))

    def usage(
        self,
        by: UsageBy = "model",
        *,
        learner: str | None = None,
        tenant: str | None = None,
        since: datetime | None = None,
        until: datetime | None = None,
        limit: int | None = None,
        cursor: str | None = None,
    ) -> Page[Usage]:
        """The models' steps, tokens and cost, from `since` up to but not including `until`."""
        whose = optional_text(learner, "learner"), optional_text(tenant, "tenant")
        since = None if since is None else moment(since, "since")
        until = None if until is None else moment(until, "until")
        return totals.usage(self._app.database, by, *whose, since, until, limit, cursor)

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

    def image(self, chat: str, position: int, index: int) -> ImageFile:
        """One of the `images` of the message at that position."""
        return file_of(self._history.image(text(chat, "chat"), position, index))

    def attempts(
        self,
        chat: str | None = None,
        *,
        learner: str | None = None,
        tenant: str | None = None,
        skill: str | None = None,
        limit: int | None = None,
        cursor: str | None = None,
    ) -> Page[Attempt]:
        """One for each cleanly posed problem, ordered by chat id and position."""
        if chat is not None:
            # An unknown chat is an error, not an empty list.
            self.state(chat)
        return self.reads.attempts(
            chat_id=optional_text(chat, "chat"),
            learner=optional_text(learner, "learner"),
            tenant=optional_text(tenant, "tenant"),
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
        max_tokens: int | None = None,
    ) -> JsonObject:
        """The history as that format's requests hold it. It holds hidden solutions."""
        limits = limits_of(max_messages, max_tokens)
        return self.transcripts.rendered(text(chat, "chat"), format, limits)

    def transcript_json(
        self,
        chat: str,
        format: FormatName,  # noqa: A002
        *,
        max_messages: int | None = None,
        max_tokens: int | None = None,
    ) -> bytes:
        """The same as JSON, which needs no copy."""
        limits = limits_of(max_messages, max_tokens)
        return self.transcripts.encoded(text(chat, "chat"), format, limits)

    def request(
        self,
        chat: str,
        format: ProviderName,  # noqa: A002
        *,
        system: str = "",
        max_messages: int | None = None,
        max_tokens: int | None = None,
    ) -> JsonObject:
        """The transcript as keyword arguments for the provider's client, to pass on unchanged.

        `system` is your prompt. It goes before the chat's own, and is not stored.
        """
        limits, prompt = limits_of(max_messages, max_tokens), text(system, "system")
        return self.transcripts.request(text(chat, "chat"), format, limits, prompt)

    def neutral_transcript(
        self, chat: str, *, max_messages: int | None = None, max_tokens: int | None = None
    ) -> Transcript:
        """The repaired transcript in no provider's format, for a renderer of your own."""
        limits = limits_of(max_messages, max_tokens)
        return self.transcripts.read(text(chat, "chat"), limits, lambda view: view.neutral(limits))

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

    def feed(self, after: int = 0, *, limit: int = 100, tenant: str | None = None) -> FeedPage:
        """All chats' events past a position, each once. An empty page means you have caught up."""
        after = bounded(after, "after", 0, MAX_POSITION)
        to_event = self._app.chat_mapper.to_domain_event
        feed, tenant = self._app.chat_recorder.feed, optional_text(tenant, "tenant")
        entries = [
            FeedEntry(position=stored.id, tenant=its_tenant, **entry_fields(to_event(stored)))
            for stored, its_tenant in feed.read_within(tenant, after, page_size(limit))
        ]
        return FeedPage(items=entries, next=entries[-1].position if entries else after)

    def feed_head(self) -> int:
        """The newest position: pass it as `after` to follow only what happens from now on."""
        return self._app.chat_recorder.feed.head()

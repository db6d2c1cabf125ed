"""The commands of `TutorLog` that drive a chat. Each is one transaction."""

import secrets
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ...domain import commands, dismissal
from ...domain.draft import Draft
from ...domain.events import ToolCalled
from ...domain.inputs import Pick
from ...domain.lease import FREE, Lease
from ...domain.parts import words_in
from ...domain.values import moment_of
from ...projections.summary import ChatState
from ..formats.record import RECORD
from ..formats.registry import ReplyFormatName
from ..formats.replies import read_reply
from ..plain_json import checked, plain
from ..store.edit import Edit, replayed
from ..store.idempotency import digest, keyed
from .answers import GateResult, OpenCall, Step, TurnLease
from .arguments import (
    CHAT_CHANGES,
    INPUT,
    LEASE_SECONDS,
    NEW_CHAT,
    RESULT,
    InputLike,
    optional_text,
    text,
)
from .lease_keeper import KEEPER
from .queries import Queries
from .repeats import was_cut_off
from .turn import Turn

DEFAULT_LEASE_SECONDS = 30.0


class _IdTaken(Exception):
    """A key that has expired made this id once before."""


class Commands(Queries):
    """A command repeated with its `idempotency_key` gives the first answer and appends nothing."""

    @property
    def timeout(self) -> float:
        """How many seconds a command waits for other writers."""
        return self._writer.timeout

    def start_chat(
        self,
        *,
        kind: str = "practice",
        title: str = "",
        learner: str | None = None,
        picks: Sequence[Pick | Mapping[str, Any]] = (),
        id: str | None = None,  # noqa: A002
        idempotency_key: str | None = None,
    ) -> ChatState:
        given = {"id": id, "kind": kind, "title": title, "learner": learner, "picks": picks}
        new = checked(NEW_CHAT, given, "chat")
        request = keyed(idempotency_key, ChatState, "start", new, creates=True)

        def decide(edit: Edit) -> ChatState:
            if edit.held.head and new.id is None:
                raise _IdTaken
            commands.start(edit.open(may_be_new=not edit.held.head), new)
            return edit.state()

        tries = 0
        while True:
            # Twin requests must meet on one chat, so a key decides the id.
            made = digest(f"{request.key}:{tries}".encode())[:20] if request else _new_chat_id()
            try:
                return self._writer.transact(new.id or made, decide, request)
            except _IdTaken:
                tries += 1

    def update(self, chat: str, *, idempotency_key: str | None = None, **changes: Any) -> ChatState:
        """Change any of `title`, `learner` and, in a teach chat, `coverage`."""
        chat, wanted = text(chat, "chat"), checked(CHAT_CHANGES, changes, "change")

        def decide(edit: Edit) -> ChatState:
            draft = edit.open()
            if "learner" in changes and wanted.learner != draft.chat.learner:
                # Every attempt names the learner.
                edit.rewrite(replayed(chat, edit.logged()))
            commands.change(draft, wanted)
            return edit.state()

        request = keyed(idempotency_key, ChatState, "update", chat, wanted, sorted(changes))
        return self._writer.transact(chat, decide, request)

    def send(
        self, chat: str, learner_input: InputLike, *, idempotency_key: str | None = None
    ) -> ChatState:
        """Record a `text`, `thinking`, `next` or `continue` input, without taking a turn."""
        given = checked(INPUT, learner_input, "input")
        return self._run(chat, lambda d: commands.send(d, given), idempotency_key, "send", given)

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

        def decide(draft: Draft) -> None:
            dismissal.dismiss(draft, call_id, position)

        return self._run(chat, decide, idempotency_key, "dismiss", call_id, position)

    def record_step(
        self,
        chat: str,
        message: Any,
        *,
        format: ReplyFormatName = "record",  # noqa: A002
        turn_id: str | None = None,
        idempotency_key: str | None = None,
    ) -> Step:
        """Record a model's reply, with the gate's answers to its `problem` and `conclude` calls."""
        chat, turn_id = text(chat, "chat"), optional_text(turn_id, "turn_id")
        given = read_reply(message, format)
        reply = given if format == RECORD.name else self.habits.judged(chat, given)

        def decide(edit: Edit) -> Step:
            draft = edit.open()
            decided = commands.record_step(draft, reply, turn_id)
            made = {e.originator_version: e.data for e in draft.events if type(e) is ToolCalled}
            return Step(
                results=[
                    GateResult(
                        call_id=call.id,
                        name=call.name,
                        position=call.position,
                        is_error=result.is_error,
                        text=words_in(result.parts),
                    )
                    for call, result in decided
                ],
                open_calls=[
                    OpenCall(
                        call_id=call.id,
                        name=call.name,
                        position=call.position,
                        arguments=made[call.position]["call"].get("arguments"),
                    )
                    for call in draft.chat.reply.open_calls
                ],
                ends_turn=commands.is_last_step(draft.chat),
                state=edit.state(),
            )

        request = keyed(idempotency_key, Step, "step", chat, given.as_json(), turn_id)
        return self._writer.transact(chat, decide, request)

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

        def decide(draft: Draft) -> None:
            commands.record_result(
                draft,
                given.call_id,
                given.text,
                is_error=given.is_error,
                details=given.details,
                position=given.position,
                turn_id=turn_id,
            )

        return self._run(chat, decide, idempotency_key, "result", given, turn_id)

    def compact(
        self,
        chat: str,
        summary: str,
        first_kept_message_id: str,
        *,
        turn_id: str | None = None,
        idempotency_key: str | None = None,
    ) -> ChatState:
        """In transcripts, put the summary in place of all before a message. The log keeps all."""
        summary = text(plain(summary, "summary"), "summary")
        first_kept = text(first_kept_message_id, "first_kept_message_id")
        turn_id = optional_text(turn_id, "turn_id")
        self._history.require_message(text(chat, "chat"), first_kept)

        def decide(draft: Draft) -> None:
            commands.compact(draft, summary, first_kept, turn_id)

        return self._run(chat, decide, idempotency_key, "compact", summary, first_kept, turn_id)

    def take_lease(
        self,
        chat: str,
        learner_input: InputLike,
        *,
        seconds: float = DEFAULT_LEASE_SECONDS,
        idempotency_key: str | None = None,
    ) -> TurnLease:
        """Record the input and hold the chat. `turn` does this and keeps the lease alive."""
        return self._take_lease(chat, learner_input, seconds, idempotency_key, _new_turn_id())

    def _take_lease(
        self, chat: str, learner_input: InputLike, seconds: float, key: str | None, turn_id: str
    ) -> TurnLease:
        chat, given = text(chat, "chat"), checked(INPUT, learner_input, "input")
        seconds = checked(LEASE_SECONDS, seconds, "seconds")

        def decide(edit: Edit) -> TurnLease:
            commands.send(edit.open(), given)
            return _hold(edit, turn_id, seconds)

        request = keyed(key, TurnLease, "lease", chat, given, seconds)
        lease = self._writer.transact(chat, decide, request)
        return lease if lease.turn_id == turn_id else lease.model_copy(update={"repeated": True})

    def turn(
        self,
        chat: str,
        learner_input: InputLike,
        *,
        seconds: float = DEFAULT_LEASE_SECONDS,
        idempotency_key: str | None = None,
    ) -> Turn:
        """Record the input and hold the chat, which is free `seconds` after this process dies.

        Repeated with its key, a finished turn has ended, one that was cut off goes on where it
        stopped, and one that is running raises `TurnRunning`.
        """
        turn_id = _new_turn_id()
        with KEEPER.giving_up_on_failure(turn_id):
            lease = self._take_lease(chat, learner_input, seconds, idempotency_key, turn_id)
        if not lease.repeated:
            return Turn(self, lease, seconds)
        # A new id shuts out a first caller that only stalled. Its prefix says whose turn it is.
        first, turn_id = lease, lease.turn_id + turn_id

        def resume(edit: Edit) -> TurnLease | ChatState:
            draft = edit.open()
            holder = draft.lease.turn_id or ""
            if holder.startswith(first.turn_id):
                if KEEPER.has_given_up(holder):
                    draft.lease = FREE
                draft.admit(None)
            began_at = first.state.version
            if draft.chat.needs_continuation and was_cut_off(self._app, edit.chat_id, began_at):
                draft.admit(None)
                return _hold(edit, turn_id, seconds)
            return edit.state()

        with KEEPER.giving_up_on_failure(turn_id):
            left = self._writer.transact(first.state.id, resume)
        if isinstance(left, TurnLease):
            return Turn(self, left.model_copy(update={"repeated": True}), seconds)
        return Turn(self, first.model_copy(update={"state": left}), seconds, is_over=True)

    def renew_lease(
        self, chat: str, turn_id: str, *, seconds: float = DEFAULT_LEASE_SECONDS
    ) -> TurnLease:
        turn_id, seconds = text(turn_id, "turn_id"), checked(LEASE_SECONDS, seconds, "seconds")

        def decide(edit: Edit) -> TurnLease:
            edit.open().admit(turn_id)
            return _hold(edit, turn_id, seconds)

        return self._writer.transact(text(chat, "chat"), decide)

    def release_lease(self, chat: str, turn_id: str) -> ChatState:
        """Does nothing if that turn has already ended."""

        def decide(draft: Draft) -> None:
            if draft.lease.turn_id == turn_id:
                draft.lease = FREE

        return self._run(chat, decide, None)

    def _run(
        self, chat: str, command: Callable[[Draft], None], key: str | None, *described: Any
    ) -> ChatState:
        def decide(edit: Edit) -> ChatState:
            command(edit.open())
            return edit.state()

        chat = text(chat, "chat")
        return self._writer.transact(chat, decide, keyed(key, ChatState, chat, *described))


def _hold(edit: Edit, turn_id: str, seconds: float) -> TurnLease:
    expires_at = edit.now + round(seconds * 1000)
    edit.draft.lease = Lease(turn_id, expires_at)
    return TurnLease(turn_id=turn_id, expires_at=moment_of(expires_at), state=edit.state())


def _new_turn_id() -> str:
    return secrets.token_hex(12)


def _new_chat_id() -> str:
    """Starts with the time, so that new chats sort last and their index entries lie together."""
    return f"{time.time_ns() // 1_000_000:011x}{secrets.randbits(44):011x}"

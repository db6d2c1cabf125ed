"""Taking, renewing and releasing a turn's hold on a chat."""

import secrets

from ...domain import commands, stopping
from ...domain import events as e
from ...domain.chat import Chat
from ...domain.inputs import AnswerInput, Input
from ...domain.lease import FREE, HELD, Lease
from ...domain.roles import Roles
from ...domain.values import JsonObject, as_text, moment_of
from ...projections.summary import ChatState
from ..store.database import Database
from ..store.idempotency import keyed
from ..store.mapper import ChatEventStore
from ..store.repository import state_now
from ..store.writer import Writer
from .answers import TurnLease
from .briefing import add_briefing
from .lease_keeper import KEEPER
from .photos import photos_in

DEFAULT_LEASE_SECONDS = 30.0

_EVENTS_AT_ONCE = 20
_MOVES_ON = (e.LearnerInput, e.DismissalMarked, e.RecordImported)


class Leases:
    def __init__(self, writer: Writer, events: ChatEventStore, database: Database) -> None:
        self._database = database
        self._writer = writer
        self._events = events

    def take(
        self,
        chat_id: str,
        given: Input,
        seconds: float,
        key: str | None,
        *,
        hold: bool,
        brief: bool,
    ) -> TurnLease:
        turn_id, photos = HELD * hold + secrets.token_hex(12), photos_in(given)

        def decide(chat: Chat) -> TurnLease:
            if brief:
                add_briefing(self._database, chat, given)
            commands.send(chat, given, photos)
            # Another question, or a problem, may still be waiting for the learner.
            is_over = type(given) is AnswerInput and not (chat.needs_continuation or hold)
            return _hold(chat, turn_id, 0 if is_over else seconds)

        request = keyed(key, TurnLease, "lease", chat_id, given, seconds, *["hold"] * hold)
        with KEEPER.giving_up_on_failure(turn_id):
            lease = self._writer.transact(chat_id, decide, request)
        return lease if lease.turn_id == turn_id else lease.model_copy(update={"repeated": True})

    def resume(self, first: TurnLease, seconds: float) -> TurnLease | ChatState:
        """A new lease if the turn was cut off, or the chat's state if the turn is over."""
        # A new id shuts out a first caller that only stalled. Its prefix says whose turn it is.
        turn_id = first.turn_id + secrets.token_hex(12)

        def decide(chat: Chat) -> TurnLease | ChatState:
            holder = chat.lease.turn_id or ""
            if holder.startswith(first.turn_id):
                if KEEPER.has_given_up(holder):
                    chat.lease = FREE
                chat.admit(None)
            if chat.needs_continuation and self._was_cut_off(chat, first.state.version):
                chat.admit(None)
                return _hold(chat, turn_id, seconds).model_copy(update={"repeated": True})
            return state_now(chat)

        with KEEPER.giving_up_on_failure(turn_id):
            return self._writer.transact(first.state.id, decide)

    def renew(self, chat_id: str, turn_id: str, seconds: float) -> TurnLease:
        def decide(chat: Chat) -> TurnLease:
            chat.admit(turn_id)
            return _hold(chat, turn_id, seconds)

        return self._writer.transact(chat_id, decide)

    def release(self, chat_id: str, turn_id: str) -> ChatState:
        def decide(chat: Chat) -> ChatState:
            if chat.lease.turn_id == turn_id:
                chat.lease = FREE
            return state_now(chat)

        return self._writer.transact(chat_id, decide)

    def salvage(self, chat_id: str, turn_id: str, cost: JsonObject, said: str = "") -> None:
        """For a step that was not recorded. It needs no lease, and takes no calls."""
        self._writer.transact(chat_id, lambda chat: stopping.salvage(chat, turn_id, said, cost))

    def _was_cut_off(self, chat: Chat, version: int) -> bool:
        """For a chat that owes a reply: is it still that of the turn which began at `version`?"""
        while events := list(self._events.get(chat.id, gt=version, limit=_EVENTS_AT_ONCE)):
            if any(_ends_a_turn(event, chat.roles) for event in events):
                return False
            version = events[-1].originator_version
        return True


def _hold(chat: Chat, turn_id: str, seconds: float) -> TurnLease:
    chat.lease = lease = Lease(turn_id, chat.now + round(seconds * 1000))
    return TurnLease(turn_id=turn_id, expires_at=moment_of(lease.expires_at), state=state_now(chat))


def _ends_a_turn(event: e.Event, roles: Roles) -> bool:
    """Only the endings after which a reply can be owed again."""
    if type(event) is e.ModelReplied:
        return event.data.get("stopReason") in ("error", "aborted")
    if type(event) is e.ToolCalled:
        return bool(roles.question(as_text(event.data["call"].get("name"))))
    return isinstance(event, _MOVES_ON)

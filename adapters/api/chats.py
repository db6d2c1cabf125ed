"""The commands on a chat as a whole: to start it, change its settings or import it."""

import secrets

from ...domain import commands
from ...domain.chat import Chat
from ...domain.inputs import ChatChanges, NewChat
from ...domain.records import Record, events_to_import
from ...domain.roles import Roles
from ...domain.values import JsonObject
from ...projections.summary import ChatState
from ..clock import now_ms
from ..importing.identity import Siblings
from ..store.idempotency import digest, keyed
from ..store.imports import Imports
from ..store.repository import ChatRepository, refold, replayed, require_present, state_now
from ..store.writer import Writer
from .answers import Imported


class _IdTaken(Exception):
    """A key that has expired made this id once before."""


class Chats:
    def __init__(self, writer: Writer, repository: ChatRepository, imports: Imports) -> None:
        self._writer = writer
        self._repository = repository
        self._imports = imports

    def start(self, new: NewChat, key: str | None) -> ChatState:
        request = keyed(key, ChatState, "start", new, creates=True)
        request = request and request.within(new.tenant)

        def decide(chat: Chat) -> ChatState:
            if chat.version and new.id is None:
                raise _IdTaken
            commands.start(require_present(chat) if chat.version else chat, new)
            return state_now(chat)

        tries = 0
        while True:
            # Twin requests must meet on one chat, so a key decides the id.
            made = digest(f"{request.key}:{tries}".encode())[:20] if request else _new_chat_id()
            try:
                return self._writer.transact(new.id or made, decide, request, must_exist=False)
            except _IdTaken:
                tries += 1

    def update(self, chat_id: str, wanted: ChatChanges, key: str | None) -> ChatState:
        named = sorted(wanted.model_fields_set)

        def decide(chat: Chat) -> ChatState:
            if "learner" in named and wanted.learner != chat.learner:
                # Every attempt names the learner.
                refold(chat, self._repository.replay(chat_id))
            commands.change(chat, wanted)
            return state_now(chat)

        request = keyed(key, ChatState, "update", chat_id, wanted, named)
        return self._writer.transact(chat_id, decide, request)

    def import_record(
        self, given: Record, siblings: Siblings, usual_roles: Roles | None, key: str | None
    ) -> Imported:
        record = siblings.identified(given, self._imports)

        def decide(chat: Chat) -> Imported:
            logged = self._repository.whole_log(chat.id) if chat.version else []
            replay = replayed(chat.id, logged)
            if logged:
                require_present(replay.chat)
            events = events_to_import(record, logged, chat.now, usual_roles)
            replay.extend(events)
            report = replay.report()
            if not events:
                report = report.during_turn() if chat.lease.is_held(chat.now) else report
                return Imported(**vars(report), outcome="unchanged")
            chat.admit(None)
            if report.finding_counts:
                # For a `ChatFold`, which keeps no history to find them in.
                events[-1].data["findingCounts"] = report.finding_counts
            refold(chat, replay)
            chat.pending_events += events
            return Imported(**vars(report), outcome="updated" if logged else "created")

        request = keyed(key, Imported, "import", _described(given), creates=True)
        request = request and request.within(given.tenant)
        return self._writer.transact(record.id, decide, request, must_exist=False)


def _described(record: Record) -> JsonObject:
    """Format 1's keys hold a digest of these fields, so later ones count only where given."""
    first = ("id", "kind", "title", "learner", "coverage", "fields", "messages", "converted")
    later = [name for name in ("roles",) if getattr(record, name)]
    written = {
        "format": "record",
        "messages": record.messages,
        "system": record.fields.get("system"),
    }
    return {name: getattr(record, name) for name in (*first, *later)} | {"written": written}


def _new_chat_id() -> str:
    """Starts with the time, so that new chats sort last and their index entries lie together."""
    return f"{now_ms():011x}{secrets.randbits(44):011x}"

"""tutorlog as an eventsourcing application."""

import os
from typing import Any, NoReturn, cast

from eventsourcing.application import Application
from eventsourcing.persistence import InfrastructureFactory, Recording, TrackingRecorder
from eventsourcing.utils import Environment, EnvType

from ...domain.chat import Chat
from .connect import connect
from .mapper import ChatEventStore, ChatMapper
from .recorder import ChatRecorder
from .repository import ChatRepository, Stored

DEFAULT_DATABASE = "tutorlog.db"
DEFAULT_TIMEOUT = 15.0


class ChatStoreFactory(InfrastructureFactory[TrackingRecorder]):
    def __init__(self, env: Environment, recorder: ChatRecorder) -> None:
        super().__init__(env)
        self.recorder = recorder

    def application_recorder(self) -> ChatRecorder:
        return self.recorder

    def aggregate_recorder(self, purpose: str = "events") -> ChatRecorder:
        return self.recorder

    def tracking_recorder(self, tracking_recorder_class: Any = None) -> NoReturn:
        self.process_recorder()

    def process_recorder(self) -> NoReturn:
        raise TypeError("tutorlog follows no other application: a consumer tracks its own position")

    def close(self) -> None:
        self.recorder.database.close()


class ChatApplication(Application[str]):
    """The log in the database that `TUTORLOG_DB` names, for repositories and projections."""

    name = "tutorlog"

    def __init__(
        self, env: EnvType | None = None, *, create: bool = False, timeout: float = DEFAULT_TIMEOUT
    ) -> None:
        target = {**os.environ, **(env or {})}.get("TUTORLOG_DB", DEFAULT_DATABASE)
        self.database = connect(target, create=create, timeout=timeout)
        self.chat_recorder = ChatRecorder(self.database)
        self.chat_mapper = ChatMapper()
        self.chat_events = ChatEventStore(self.chat_mapper, self.chat_recorder)
        self.chats = ChatRepository(self.chat_events, self.chat_recorder)
        super().__init__()

    def save(self, *chats: Any, **kwargs: Any) -> list[Recording[str]]:
        """Commit each chat's pending events with its rows. Raises `Conflict` if it is stale."""
        # Not through `super`, whose checks of protocols cost as much as the rest of a command.
        for chat in cast("tuple[Chat, ...]", chats):
            events, change = self.chats.change_of(chat)
            change.answer = kwargs.get("answer")
            chat.collect_events()
            self.recorder.insert_events(events, change=change)
            chat.stored = Stored.after(change.row)
        # Positions are given after the commit, by the feed's reader.
        return []

    def construct_repository(self) -> ChatRepository:
        return self.chats

    def construct_env(self, name: str, env: EnvType | None = None) -> Environment:
        # A host's settings for its own applications, such as snapshots, must not reach this one.
        return Environment(name)

    def construct_factory(self, env: Environment) -> ChatStoreFactory:
        return ChatStoreFactory(env, self.chat_recorder)

    def construct_mapper(self) -> ChatMapper:
        return self.chat_mapper

    def construct_event_store(self) -> ChatEventStore:
        return self.chat_events

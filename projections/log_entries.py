"""Raw events as services receive them. They hold everything, so they are not for learners."""

from ..domain.events import EVENT_TYPES, Event
from ..domain.values import JsonObject
from .model import Items, ReadModel


class LogEntry(ReadModel):
    chat_id: str
    version: int
    type: str
    data: JsonObject

    def as_event(self) -> Event:
        """In the form that `ChatFold` takes."""
        return EVENT_TYPES[self.type](self.chat_id, self.version, self.data)


class FeedEntry(LogEntry):
    position: int
    tenant: str | None


class FeedPage(Items[FeedEntry]):
    """Pass `next` as `after` to read on."""

    next: int


def entry_fields(event: Event) -> JsonObject:
    return {
        "chat_id": event.originator_id,
        "version": event.originator_version,
        "type": type(event).__name__,
        "data": event.data,
    }

"""Every way in which tutorlog says no."""


class TutorLogError(Exception):
    """The base of all refusals. The message is one line that names the cause."""


class InvalidInput(TutorLogError):
    """An argument, message or file does not have the required form."""


class TooLarge(InvalidInput):
    """The input is past a stated limit of size or nesting."""


class UnknownChat(TutorLogError):
    """No chat has this id."""


class ErasedChat(UnknownChat):
    """The chat was erased, which retired its id."""


class UnknownImage(TutorLogError):
    """The chat shows no image at that place."""


class Refused(TutorLogError):
    """The command is well formed, but the chat's state does not allow it."""


class TurnRunning(Refused):
    """Another turn holds the chat."""


class TurnLost(Refused):
    """The turn has ended or its lease has expired."""


class Contradiction(Refused):
    """A record disagrees with what the log already holds."""


class ForeignTools(Refused):
    """The chat's problems are posed by a host's tools, which only that host can run."""


class KeyReused(Refused):
    """The idempotency key was first used for another request."""


class StoreError(TutorLogError):
    """The database cannot be used."""


class Unavailable(StoreError):
    """The database is away, locked or full. A retry may succeed."""


class NewerFormat(StoreError):
    """A later release wrote this database or row."""


class UnreadableLog(StoreError):
    """A chat's stored events are damaged, so that it cannot be replayed."""

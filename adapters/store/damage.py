"""How a log that cannot be folded is told, wherever it is read."""

from collections.abc import Generator
from contextlib import contextmanager

from ...domain.chat import RULES_VERSION
from ...domain.errors import NewerFormat, UnreadableLog

EVENTS_MISSING = "events are missing from its log"


def unreadable(chat_id: str, cause: str) -> UnreadableLog:
    return UnreadableLog(f"chat {chat_id!r} cannot be replayed: {cause}")


def require_known_rules(chat_id: str, rules: int) -> None:
    # Refolding it here would have old and new processes undo each other's work.
    if rules > RULES_VERSION:
        raise NewerFormat(
            f"chat {chat_id!r} was written under rules {rules}, and this release knows "
            f"{RULES_VERSION}; upgrade tutorlog"
        )


@contextmanager
def folding(chat_id: str) -> Generator[None]:
    """The folds trust the form of our own events, so one of another form fails in them."""
    try:
        yield
    except (LookupError, TypeError, AttributeError) as error:
        cause = f"a stored event has the wrong form ({type(error).__name__}: {error})"
        raise unreadable(chat_id, cause) from error

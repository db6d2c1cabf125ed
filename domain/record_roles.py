"""Tool roles on the way into the log from a record, and out again."""

from collections.abc import Iterable, Iterator, Sequence

from .chat import PRACTICE, TEACH, Chat
from .declarations import declaration_of
from .errors import Contradiction
from .events import ChatChanged, ChatStarted, Event
from .roles import RECORD_ROLES, Roles
from .values import JsonObject, as_list, as_object, as_text

AGENT = "agent"


def agreed(held: Roles | None, named: Roles | None, holder: str) -> Roles | None:
    """Either may be missing, but neither overrules the other."""
    if held is not None and named is not None and _unordered(held) != _unordered(named):
        raise Contradiction(f"{holder} has other tool roles, and they are fixed at a chat's start")
    return named if held is None else held


def _unordered(roles: Roles) -> object:
    return [{each.name: each for each in listed} for listed in (roles.problems, roles.questions)]


def settings_in(events: Iterable[Event]) -> Chat:
    """The chat with none of its messages."""
    chat = Chat("")
    for event in events:
        if type(event) is ChatStarted or type(event) is ChatChanged:
            chat.apply(event)
    return chat


def implied_kind(messages: list[JsonObject], roles: Roles) -> str:
    poses = any(roles.of(tool)[0] == "opens" for tool in _tools_called(messages))
    return PRACTICE if poses else AGENT


def exported_roles(events: Sequence[Event], messages: list[JsonObject]) -> JsonObject | None:
    """None where an import of the record would read its calls in the same way without them."""
    chat = settings_in(events)
    if chat.declared_roles is None and chat.kind not in (TEACH, PRACTICE):
        # The first format's exports stay as they were, unless that would uncover a tool.
        is_needed = any(map(RECORD_ROLES.question, _tools_called(messages)))
    else:
        is_needed = _unordered(chat.roles) != _unordered(RECORD_ROLES)
    return declaration_of(chat.roles) if is_needed else None


def _tools_called(messages: list[JsonObject]) -> Iterator[str]:
    for message in messages:
        for block in map(as_object, as_list(message.get("content"))):
            if block.get("type") == "toolCall":
                yield as_text(block.get("name"))

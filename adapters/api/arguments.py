"""Checks on the arguments of the Python API."""

import re
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Annotated, Any, TypeAlias

from pydantic import BeforeValidator, ConfigDict, StrictBool, TypeAdapter

from ...domain.declarations import TOOL_ROLES, ToolRoles
from ...domain.errors import InvalidInput
from ...domain.inputs import ChatChanges, Input, LeaseSeconds, NewChat
from ...domain.roles import Roles
from ...domain.strict import Strict
from ..plain_json import checked, mended

InputLike: TypeAlias = Input | str | Mapping[str, Any]
RolesLike: TypeAlias = ToolRoles | Mapping[str, Any]


class ResultArguments(Strict):
    call_id: str
    text: str | list[dict[str, Any]]
    is_error: StrictBool
    details: Any
    position: int | None


def _as_input(given: object) -> object:
    return {"type": "text", "text": given} if isinstance(given, str) else given


_LATER = ConfigDict(defer_build=True)

INPUT: TypeAdapter[Input] = TypeAdapter(Annotated[Input, BeforeValidator(_as_input)], config=_LATER)
NEW_CHAT = TypeAdapter(NewChat)
CHAT_CHANGES = TypeAdapter(ChatChanges)
RESULT = TypeAdapter(ResultArguments)
LEASE_SECONDS: TypeAdapter[float] = TypeAdapter(LeaseSeconds, config=_LATER)


def declared(tool_roles: RolesLike | None) -> ToolRoles | None:
    return None if tool_roles is None else checked(TOOL_ROLES, tool_roles, "tool_roles")


def roles_of(tool_roles: RolesLike | None) -> Roles | None:
    named = declared(tool_roles)
    return named and named.as_roles()


def text(value: object, name: str) -> str:
    if not isinstance(value, str):
        raise InvalidInput(f"invalid {name}: must be a text, not {type(value).__name__}")
    return mended(value)


def optional_text(value: object, name: str) -> str | None:
    return None if value is None else text(value, name)


def moment(value: object, name: str) -> datetime:
    """In UTC, which a time without a zone is taken to be."""
    if not isinstance(value, datetime):
        raise InvalidInput(f"invalid {name}: must be a datetime, not {type(value).__name__}")
    try:
        return value.replace(tzinfo=value.tzinfo or UTC).astimezone(UTC)
    except OverflowError:
        raise InvalidInput(f"invalid {name}: it is outside the calendar") from None


def compiled(pattern: str | re.Pattern[str] | None) -> re.Pattern[str] | None:
    try:
        return None if pattern is None else re.compile(pattern)
    except re.error as error:
        raise InvalidInput(f"the error pattern is not a regular expression: {error}") from None

"""One parsed document, in whichever format, as a checked record."""

import hashlib
import re
from typing import TYPE_CHECKING, Any, Literal

from msgspec import json
from msgspec.structs import replace
from pydantic_core import to_json

from ...domain.chat import TEACH
from ...domain.declarations import TOOL_ROLES
from ...domain.errors import Contradiction, InvalidInput, TooLarge
from ...domain.limits import MAX_METADATA_BYTES, MAX_NAME_LENGTH, MAX_TITLE_LENGTH
from ...domain.messages import SYSTEM, Message
from ...domain.record_roles import implied_kind
from ...domain.records import RECORD_VERSION, Record
from ...domain.roles import NO_QUESTIONS
from ...domain.values import JsonObject, as_object, as_text, iso_of, text_of, without
from ..formats import pi
from ..formats.base import Format
from ..formats.histories import millis_of, read_history
from ..formats.recognition import History, history_in
from ..formats.record import RECORD
from ..formats.registry import READ
from ..plain_json import checked, mended
from .shapes import unpacked

# For the command line's and the HTTP API's own checks and help.
if TYPE_CHECKING:
    ReadFormatName = str
else:
    ReadFormatName = Literal[*READ, pi.NAME]

_DERIVED_TITLE_LENGTH = 80
_HASHED_AT_ONCE = 100
_RECORD_KEYS = ("id", "title", "kind", "learner", "createdAt", "updatedAt", "toolRoles", "tenant")


def read_document(
    document: Any,
    *,
    format_name: str | None = None,
    fallback_id: str | None = None,
    learner: str | None = None,
    error_pattern: re.Pattern[str] | None = None,
) -> Record:
    # Only `repair` needs the items as they were saved.
    history = replace(history_of(document, format_name), items=[])
    return record_from(
        history, fallback_id=fallback_id, learner=learner, error_pattern=error_pattern
    )


def history_of(document: Any, format_name: str | None) -> History:
    history = history_in(unpacked(document)[0], None if format_name == pi.NAME else format_name)
    if format_name not in (None, history.format_name):
        seems = history.format_name
        raise InvalidInput(f"it is in the {seems!r} format, and not in {format_name!r:.40}")
    return history


def record_from(
    history: History,
    *,
    fallback_id: str | None = None,
    learner: str | None = None,
    error_pattern: re.Pattern[str] | None = None,
) -> Record:
    fields, messages, is_history = history.fields, history.meant, history.format is not RECORD
    if is_history:
        fields, messages = _read_provider_history(history.format, fields, messages, error_pattern)
    for index, message in enumerate(messages):
        if type(message.get("role")) is not str:
            raise InvalidInput(f"message {index}: it has no role")
    own_learner = checked_name(fields.get("learner"), "learner")
    learner = learner_of(own_learner, learner)
    own_id = checked_name(fields.get("id"), "id")
    chat_id = own_id or fallback_id or _id_from_content(messages, learner)
    is_chat_record = not is_history and history.key is not None
    has_own_kind, declared = is_chat_record or "kind" in fields, fields.get("toolRoles")
    if not is_chat_record:
        fields = {**_implied_fields(messages), **fields, "id": chat_id}
    _check_version(fields.get("version"))
    coverage: Any = fields.get("coverage", -1)
    return Record(
        id=chat_id,
        kind=checked_name(fields.get("kind"), "kind") or TEACH,
        title=as_text(fields.get("title"))[:MAX_TITLE_LENGTH],
        learner=learner,
        coverage=float(coverage) if type(coverage) in (int, float) and 0 <= coverage <= 1 else None,
        fields=fields,
        messages=messages,
        converted=is_history,
        has_own_id=own_id is not None,
        roles=None if declared is None else checked(TOOL_ROLES, declared, "toolRoles").as_roles(),
        is_chat_record=is_chat_record,
        has_own_kind=has_own_kind,
        tenant=checked_name(fields.get("tenant"), "tenant"),
        metadata=_metadata_in(fields.get("metadata")),
    )


def _read_provider_history(
    written_in: Format,
    fields: JsonObject,
    history: list[JsonObject],
    error_pattern: re.Pattern[str] | None,
) -> tuple[JsonObject, list[JsonObject]]:
    """The keys that a record has no place for are kept under `request`."""
    named = {key: fields[key] for key in _RECORD_KEYS if fields.get(key) is not None}
    for key in ("createdAt", "updatedAt"):
        if not isinstance(named.get(key), str) and (millis := millis_of(named.get(key))):
            named[key] = iso_of(millis)
    others = without(fields, *_RECORD_KEYS)
    prompts = (others.pop(key) for key in written_in.system_keys if others.get(key))
    system = [Message(SYSTEM, written_in.read_system(prompt)) for prompt in prompts]
    messages = read_history(written_in, history, system, error_pattern)
    return {**named, "request": others} if others else named, messages


def _metadata_in(value: Any) -> JsonObject | None:
    """Any other value is some app's own, and is kept for the export like its other keys."""
    fits = isinstance(value, dict) and len(json.encode(value)) <= MAX_METADATA_BYTES
    return as_object(value) if fits else None


def _implied_fields(messages: list[JsonObject]) -> JsonObject:
    """The title and kind, for formats that have no place for them."""
    said = (text_of(m.get("content")).split() for m in messages if m["role"] == "user")
    title = " ".join(next(filter(None, said), list[str]()))[:_DERIVED_TITLE_LENGTH].rstrip()
    return {"title": title, "kind": implied_kind(messages, NO_QUESTIONS)}


def learner_of(own: str | None, given: str | None) -> str | None:
    """A caller can add the learner that a record lacks, but not overrule the one that it names."""
    if given is None:
        return own
    learner = checked_name(given, "learner")
    if learner is None:
        raise InvalidInput("invalid learner: must not be empty")
    if own not in (None, learner):
        raise Contradiction(f"the record names the learner {own!r}, not {learner!r}")
    return learner


def _id_from_content(messages: list[JsonObject], learner: str | None) -> str:
    """From the JSON of `[learner, messages]`, which is never in memory whole."""
    digest = hashlib.sha256(b"[%b,[" % to_json(learner))
    for start in range(0, len(messages), _HASHED_AT_ONCE):
        digest.update(b"," if start else b"")
        digest.update(memoryview(to_json(messages[start : start + _HASHED_AT_ONCE]))[1:-1])
    digest.update(b"]]")
    return "import-" + digest.hexdigest()[:20]


def _check_version(version: Any) -> None:
    if version is not None and type(version) not in (int, float):
        raise InvalidInput(f"the record's version, {version!r}, is not a number")
    if version is not None and version > RECORD_VERSION:
        raise InvalidInput(
            f"record version {version} is newer than this release reads ({RECORD_VERSION})"
        )


def checked_name(value: Any, what: str) -> str | None:
    name = mended(as_text(value))
    if len(name) > MAX_NAME_LENGTH:
        raise TooLarge(f"the {what} is longer than the limit of {MAX_NAME_LENGTH} characters")
    return name or None

"""A pi session as a chat record."""

from typing import Any

from ...domain.errors import InvalidInput
from ...domain.messages import COMPACTION, marker
from ...domain.values import JsonObject, as_object, as_text, iso_of, millis_from_iso, without

NEWEST_VERSION = 3


def is_header(value: Any) -> bool:
    return as_object(value).get("type") == "session" and "messages" not in value


def read_session(lines: list[Any]) -> tuple[JsonObject, list[Any]]:
    """The record's fields and its messages, from the header and the entries after it."""
    header, *entries = map(as_object, lines)
    version = header.get("version", 1)
    if type(version) not in (int, float):
        raise InvalidInput(f"the pi session's version, {version!r}, is not a number")
    if version > NEWEST_VERSION:
        raise InvalidInput(
            f"pi session version {version!r} is newer than this release reads ({NEWEST_VERSION})"
        )
    path = _path_to_last_entry(entries) if version >= 2 else entries
    fields: JsonObject = {"session": without(header, "type", "id", "timestamp", "version")}
    if "id" in header:
        fields["id"] = header["id"]
    times = list(filter(None, (millis_from_iso(e.get("timestamp")) for e in [header, *path])))
    if times:
        fields |= {"createdAt": iso_of(times[0]), "updatedAt": iso_of(times[-1])}
    for entry in entries:
        if entry.get("type") == "session_info" and as_text(entry.get("name")):
            fields["title"] = entry["name"]
    return fields, _messages_on(path, first_kept_by="Id" if version >= 2 else "Index")


def _path_to_last_entry(entries: list[JsonObject]) -> list[JsonObject]:
    unvisited = {as_text(entry.get("id")): entry for entry in entries}
    path = [entry for entry in entries if "id" in entry][-1:]
    if not path and entries:
        raise InvalidInput("no entry of this pi session has an id")
    while path and (parent := as_text(path[-1].get("parentId"))):
        if parent not in unvisited:
            raise InvalidInput(f"pi entry {parent!r} is missing, or is its own ancestor")
        path.append(unvisited.pop(parent))
    return path[::-1]


def _messages_on(path: list[JsonObject], first_kept_by: str) -> list[Any]:
    messages: list[Any] = []
    # Ids count messages, because pi gives entries new ids when it upgrades a file.
    next_message_at: dict[str, str] = {}
    for index, entry in enumerate(path, start=1):
        message_id = f"m{len(messages)}"
        next_message_at[as_text(entry.get("id") if first_kept_by == "Id" else index)] = message_id
        first_kept = next_message_at.get(as_text(entry.get(f"firstKeptEntry{first_kept_by}")))
        message = _message_in(entry, first_kept)
        if message is not None:
            written_at = millis_from_iso(entry.get("timestamp")) or 0
            messages.append({"timestamp": written_at, **message, "id": message_id})
    return messages


def _message_in(entry: JsonObject, first_kept: str | None) -> JsonObject | None:
    match entry.get("type"):
        case "message":
            message = as_object(entry.get("message"))
            # Version 3 renamed this role.
            return (
                {**message, "role": "custom"} if message.get("role") == "hookMessage" else message
            )
        case "custom_message":
            kind, display = as_text(entry.get("customType")), bool(entry.get("display"))
            return marker(kind, entry.get("content"), entry.get("details"), display=display)
        case "compaction":
            details = {"firstKeptMessageId": first_kept}
            return marker(COMPACTION, entry.get("summary"), details, display=False)
        case "branch_summary":
            return marker("branch-summary", entry.get("summary"), {}, display=False)
        case _:
            return None

"""A pi session as a chat record, and a repaired record as that session again."""

import hashlib
from typing import Any

from ...domain.errors import InvalidInput
from ...domain.messages import ASSISTANT, COMPACTION, SYSTEM, TOOL, marker
from ...domain.parts import text
from ...domain.values import (
    JsonObject,
    as_object,
    as_text,
    iso_of,
    millis_from_iso,
    text_of,
    without,
)

NAME = "pi"
NEWEST_VERSION = 3


def is_header(value: Any) -> bool:
    return as_object(value).get("type") == "session" and "messages" not in value


class Session:
    """The record's `fields` and `messages`, from the header and the entries after it."""

    def __init__(self, lines: list[Any]) -> None:
        self._lines = lines
        header, *entries = map(as_object, lines)
        version = header.get("version", 1)
        if type(version) not in (int, float):
            raise InvalidInput(f"the pi session's version, {version!r}, is not a number")
        if version > NEWEST_VERSION:
            raise InvalidInput(
                f"pi session version {version!r} is newer than this release reads "
                f"({NEWEST_VERSION})"
            )
        self._is_tree = version >= 2
        self._path = _path_to_last_entry(entries) if self._is_tree else entries
        self.fields = _fields_of(header, entries, self._path)
        self.messages: list[JsonObject] = []
        # By its message's id.
        self._entries: dict[str, JsonObject] = {}
        self._read_path()

    def _read_path(self) -> None:
        path, by = self._path, "Id" if self._is_tree else "Index"
        edits = {as_text(e.get("targetId")): e for e in path if e.get("type") == "context_edit"}
        # Ids count messages, because pi gives entries new ids when it upgrades a file.
        next_message_at: dict[str, str] = {}
        for index, entry in enumerate(path, start=1):
            message_id = f"m{len(self.messages)}"
            name = as_text(entry.get("id") if self._is_tree else index)
            next_message_at[name] = message_id
            first_kept = next_message_at.get(as_text(entry.get(f"firstKeptEntry{by}")))
            message = _message_in(entry, first_kept)
            if message is not None:
                message = _edited(message, edits[name]) if name in edits else message
                written_at = millis_from_iso(entry.get("timestamp")) or 0
                self.messages.append({"timestamp": written_at, **message, "id": message_id})
                self._entries[message_id] = entry

    def lines_with(self, repaired: list[JsonObject]) -> list[Any]:
        """A result that leaves its place becomes an entry that pi skips, so every branch holds."""
        staying, added = self._placed(repaired)
        leaving = {id(entry) for entry in self._entries.values()} - staying
        on_path = set(map(id, self._path))
        names = {as_text(as_object(line).get("id")) for line in self._lines}
        lines: list[Any] = []
        # Where entries now stand, and by an entry's id the last one that was added after it.
        indexes: dict[str, int] = {}
        tails: dict[str, str] = {}
        for index, line in enumerate(self._lines):
            indexes[str(index)], entry = len(lines), dict(as_object(line))
            if id(line) in leaving:
                aside = {"customType": "result-set-aside", "data": entry.pop("message", None)}
                entry |= {"type": "custom", **aside}
            if id(line) in on_path and (tail := tails.get(as_text(entry.get("parentId")))):
                entry["parentId"] = tail
            if (first_kept := as_text(entry.get("firstKeptEntryIndex"))) in indexes:
                entry["firstKeptEntryIndex"] = indexes[first_kept]
            lines.append(entry or line)
            for result in added.get(id(line), ()):
                new = {"type": "message", "timestamp": entry.get("timestamp"), "message": result}
                if self._is_tree:
                    name = parent = as_text(lines[-1].get("id"))
                    while name in names:
                        name = hashlib.sha256(name.encode()).hexdigest()[:8]
                    names.add(name)
                    tails[as_text(entry.get("id"))] = name
                    new |= {"id": name, "parentId": parent}
                lines.append(new)
        return lines

    def _placed(self, repaired: list[JsonObject]) -> tuple[set[int], dict[int, list[JsonObject]]]:
        """The entries that stay, and the results to add after each, by identity."""
        places = {message["id"]: place for place, message in enumerate(self.messages)}
        staying: set[int] = set()
        added: dict[int, list[JsonObject]] = {}
        last = at = -1
        for message in repaired:
            place = places.get(message["id"], -1)
            between = (self.messages[n].get("role") for n in range(at + 1, place))
            is_in_place = place > at and last not in added and all(r == TOOL for r in between)
            if message["role"] != TOOL or is_in_place:
                last, at = id(self._entries[message["id"]]), place
                staying.add(last)
            else:
                added.setdefault(last, []).append(without(message, "id"))
        return staying, added


def _fields_of(header: JsonObject, entries: list[JsonObject], path: list[JsonObject]) -> JsonObject:
    fields: JsonObject = {"session": without(header, "type", "id", "timestamp", "version")}
    if "id" in header:
        fields["id"] = header["id"]
    times = list(filter(None, (millis_from_iso(e.get("timestamp")) for e in [header, *path])))
    if times:
        fields |= {"createdAt": iso_of(times[0]), "updatedAt": iso_of(times[-1])}
    for entry in entries:
        if entry.get("type") == "session_info" and as_text(entry.get("name")):
            fields["title"] = entry["name"]
    return fields


def _path_to_last_entry(entries: list[JsonObject]) -> list[JsonObject]:
    """An entry whose parent's line was torn follows the line before, so no earlier talk is lost."""
    linked = [entry for entry in entries if "id" in entry]
    if entries and not linked:
        raise InvalidInput("no entry of this pi session has an id")
    places = {as_text(entry["id"]): place for place, entry in enumerate(linked)}
    path: dict[int, JsonObject] = {}
    place = len(linked) - 1
    while place >= 0:
        if place in path:
            raise InvalidInput(f"pi entry {linked[place]['id']!r} is its own ancestor")
        path[place] = linked[place]
        parent = as_text(linked[place].get("parentId"))
        place = places.get(parent, place - 1) if parent else -1
    return list(path.values())[::-1]


def _edited(message: JsonObject, edit: JsonObject) -> JsonObject:
    """As pi sends it after a `context_edit`. What it was before stays beside it."""
    if edit.get("replacement") is None:
        return {**marker("context-edit", "", message, display=False), "excludeFromContext": True}
    content = as_object(edit["replacement"]).get("content")
    if type(content) is str and message.get("role") in (ASSISTANT, TOOL):
        content = [text(content).block]
    return {**message, "content": content, "contentBeforeEdit": message.get("content")}


def _message_in(entry: JsonObject, first_kept: str | None) -> JsonObject | None:
    match entry.get("type"):
        case "message":
            message = as_object(entry.get("message"))
            if message.get("role") == SYSTEM and (sections := as_object(message.get("sections"))):
                said = [text_of(message.get("content")), *map(as_text, sections.values())]
                return {**message, "content": "\n\n".join(filter(None, said))}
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
        case kind if "role" in as_object(entry.get("message")):
            raise InvalidInput(f"the `message` of a pi entry of type {kind!r:.40} would go unread")
        case _:
            return None

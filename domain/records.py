"""Whole chat records: what an import adds to the log, and the record that the log gives back."""

from collections.abc import Iterator, Sequence
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from .chat import TEACH
from .declarations import declaration_of
from .digests import unread_system
from .errors import Contradiction
from .events import ChatChanged, ChatStarted, Event, RecordImported
from .messages import SYSTEM, events_of, message_of, messages_of
from .parts import Media, Opaque, Part, Text, Thinking, ToolCall, ToolResult
from .record_roles import agreed, exported_roles, implied_kind, settings_in
from .roles import NO_QUESTIONS, RECORD_ROLES, Roles
from .values import JsonObject, as_list, as_millis, as_object, as_text, iso_of, millis_from_iso

RECORD_VERSION = 1


class Record(Struct, frozen=True, omit_defaults=True):
    """A checked record. `fields` is all of it but the messages, exactly as written."""

    id: str
    kind: str
    title: str
    learner: str | None
    coverage: float | None
    fields: JsonObject
    messages: list[JsonObject]
    # Made from a provider's history: its times may be ours to add.
    converted: bool = False
    has_own_id: bool = True
    # The file's name and line.
    source: str | None = None
    digest: str | None = None
    # Those that it names, or that its caller does.
    roles: Roles | None = None
    # Not a provider's history, a pi session or a bare list of messages.
    is_chat_record: bool = True
    has_own_kind: bool = True
    tenant: str | None = None
    metadata: JsonObject | None = None

    def under(self, roles: Roles | None) -> "Record":
        return replace(self, roles=agreed(self.roles, roles, "the record"))


def record_of(events: Sequence[Event]) -> JsonObject:
    """The chat as a record: as it was imported, with whatever has happened since."""
    fields, messages = _fields_of(events), messages_of(events)
    if fields.get("toolRoles") is None and (roles := exported_roles(events, messages)):
        fields["toolRoles"] = roles
    return {**fields, "messages": messages}


def _fields_of(events: Sequence[Event]) -> JsonObject:
    fields: JsonObject = {}
    learner = metadata = None
    for event in events:
        data = event.data
        if type(event) is RecordImported:
            fields = dict(data["record"])
        elif type(event) is ChatStarted or type(event) is ChatChanged:
            if type(event) is ChatStarted:
                fields = {"id": event.originator_id, "createdAt": iso_of(data["timestamp"])}
            fields.update(
                {k: data[k] for k in ("title", "kind", "coverage", "metadata") if k in data}
            )
            metadata = data.get("metadata", metadata)
            if "learner" in data:
                learner = data["learner"]
                fields.pop("learner", None)
    if type(events[-1]) is not RecordImported:
        times = (as_millis(event.data.get("timestamp")) for event in reversed(events))
        fields["updatedAt"] = iso_of(next(filter(None, times)))
    own = fields.get("learner")
    # A record's own learner stays as it was written, unless the chat has changed hands.
    if (own in (None, "") and learner is not None) or as_text(own) not in ("", learner):
        fields["learner"] = learner
    if (tenant := events[0].data.get("tenant")) not in (None, as_text(fields.get("tenant"))):
        fields["tenant"] = tenant
    if metadata is not None and fields.get("metadata") is None:
        fields["metadata"] = metadata
    return fields


def events_to_import(
    record: Record, logged: Sequence[Event], now: int, usual_roles: Roles | None = None
) -> list[Event]:
    """What the record adds to its chat's events. `usual_roles` are for a new one that has none."""
    if logged:
        _require_same_tenant(record, logged)
    stored = settings_in(logged).roles if logged else None
    roles = agreed(stored, record.roles, f"chat {record.id!r}") or usual_roles
    if roles is None:
        roles = RECORD_ROLES if record.is_chat_record or record.kind == TEACH else NO_QUESTIONS
    if roles.problems and not record.has_own_kind:
        kind = implied_kind(record.messages, roles)
        record = replace(record, kind=kind, fields={**record.fields, "kind": kind})
    known = messages_of(logged)
    fields = _fields_of(logged) if logged else {}
    record = _with_system_unread(record, unread_system(fields))
    if known[: len(record.messages)] != record.messages[: len(known)]:
        record = replace(record, messages=_as_logged(record, known))
    is_newer = not logged or _is_newer(record, logged, fields, len(known))
    events: list[Event] = []

    def add(event_type: type[Event], data: JsonObject) -> None:
        events.append(event_type(record.id, len(logged) + len(events) + 1, data))

    if not logged:
        created_at = millis_from_iso(record.fields.get("createdAt")) or now
        source = {"source": record.source} if record.source else {}
        fixed = {**source, "toolRoles": declaration_of(roles), "timestamp": created_at}
        if record.tenant is not None:
            fixed["tenant"] = record.tenant
        add(
            ChatStarted,
            {**_settings(record), "learner": record.learner, **fixed, **_metadata(record)},
        )
    elif changes := _changes(record, logged, is_newer=is_newer):
        add(ChatChanged, {**changes, "timestamp": now})
    for message in record.messages[len(known) :]:
        events += events_of(message, record.id, len(logged) + len(events) + 1)
    digest = {"digest": record.digest} if record.digest else {}
    if is_newer:
        written = record.fields
        if record.converted:
            created = fields.get("createdAt", iso_of(now))
            written = {"createdAt": created, "updatedAt": iso_of(now), **written}
        updated_at = millis_from_iso(written.get("updatedAt")) or now
        add(RecordImported, {"record": written, **digest, "timestamp": updated_at})
    elif events:
        # Naming the learner is no activity in the chat, so its record and its time stay.
        updated_at = millis_from_iso(fields.get("updatedAt")) or now
        add(RecordImported, {"record": fields, **digest, "timestamp": updated_at})
    return events


def _with_system_unread(record: Record, system: Any) -> Record:
    """A log cannot gain a first message, so a prompt that it has beside them stays there."""
    if not system or not record.converted or unread_system(record.fields):
        return record
    if [*_said(record.messages[:1])] != [*_said([{"role": SYSTEM, "content": system}])]:
        return record
    request = {**as_object(record.fields.get("request")), "system": system}
    messages = [{**message, "id": f"m{n}"} for n, message in enumerate(record.messages[1:])]
    return replace(record, fields={**record.fields, "request": request}, messages=messages)


def _as_logged(record: Record, known: list[JsonObject]) -> list[JsonObject]:
    """The record's messages, those that the log has in the log's own spelling.

    A history need only say the same, since until its first call its format is a guess.
    """
    messages = record.messages
    # The log numbers the messages of a history itself.
    was_converted = known[0].get("id") == "m0" != messages[0].get("id")
    if not (record.converted or was_converted):
        index = next(n for n, ours in enumerate(known) if ours != messages[n])
        raise _contradiction(record, index, messages[index])
    if known[0]["role"] == SYSTEM != messages[0]["role"]:
        beside = as_object(record.fields.get("request", record.fields)).get("system")
        messages = [{"role": SYSTEM, "content": beside}, *messages]
    ours, theirs = _said(known), _said(messages)
    for index, _, gist in ours:
        at, _, said = next(theirs, (0, 0, None))
        if said is None:
            return known[:index]
        if said != gist:
            raise _contradiction(record, index, messages[at])
    index, place, _ = next(theirs, (len(messages), 0, None))
    new = messages[index:]
    if place:
        new[0] = {**new[0], "content": as_list(new[0].get("content"))[place:]}
    if record.converted:
        new = [{**message, "id": f"m{n}"} for n, message in enumerate(new, len(known))]
    return known + new


def _said(messages: list[JsonObject]) -> Iterator[tuple[int, int, Any]]:
    """Each part's gist, with the index of its message and its place there."""
    for index, message in enumerate(map(message_of, messages)):
        for place, part in enumerate(message.parts):
            if type(part) is not Text or part.text:
                yield index, place, (message.role, _gist(part))


def _gist(part: Part) -> Any:
    match part:
        case Text() | Thinking():
            return part.text
        case ToolCall():
            return part.id, part.name, part.arguments
        case ToolResult():
            return part.call_id, part.is_error, [gist for p in part.parts if (gist := _gist(p))]
        case Media():
            return part.data or part.url or part.file_id
        case Opaque():
            return part.type


def _contradiction(record: Record, index: int, theirs: JsonObject) -> Contradiction:
    return Contradiction(
        f"chat {record.id!r} contradicts the log: message {index} "
        f"(id {theirs.get('id')!r}) differs from the stored one"
    )


def _is_newer(record: Record, logged: Sequence[Event], fields: JsonObject, known: int) -> bool:
    """It has grown, or its other fields are new and no older than the log's."""
    if len(record.messages) != known or record.converted:
        return len(record.messages) > known
    seen = [fields, *(event.data["record"] for event in logged if type(event) is RecordImported)]
    # An export adds these, and they have checks of their own.
    apart = {"learner": None, "toolRoles": None, "tenant": None}
    if any({**earlier, **apart} == {**record.fields, **apart} for earlier in seen):
        return False
    theirs, ours = (millis_from_iso(each.get("updatedAt")) or 0 for each in (record.fields, fields))
    return theirs >= ours


def _settings(record: Record) -> JsonObject:
    settings: JsonObject = {"kind": record.kind, "title": record.title}
    return settings if record.coverage is None else {**settings, "coverage": record.coverage}


def _metadata(record: Record) -> JsonObject:
    """It goes last in an event, so that erasure never takes a key of it for the learner."""
    return {} if record.metadata is None else {"metadata": record.metadata}


def _require_same_tenant(record: Record, logged: Sequence[Event]) -> None:
    tenant = logged[0].data.get("tenant")
    if tenant == record.tenant:
        return
    # Format 1 kept a record's `tenant` as a key like any other.
    fields = _fields_of(logged)
    unread = as_text(fields.get("tenant", as_object(fields.get("request")).get("tenant")))
    if tenant is not None or unread != record.tenant:
        raise Contradiction(
            f"chat {record.id!r} is stored under another tenant, and an import never changes that"
        )


def _changes(record: Record, logged: Sequence[Event], *, is_newer: bool) -> JsonObject:
    history = [event.data for event in logged if type(event) in (ChatStarted, ChatChanged)]
    current = {name: value for data in history for name, value in data.items()}
    wanted = _settings(record) if is_newer else {}
    if record.learner is not None and all(d.get("learner") != record.learner for d in history):
        # An import must not quietly hand one learner's chat to another.
        if current["learner"] is not None:
            raise Contradiction(
                f"chat {record.id!r} belongs to learner {current['learner']!r}, "
                f"not {record.learner!r}; change its learner first"
            )
        wanted["learner"] = record.learner
    wanted |= _metadata(record) if is_newer else {}
    return {name: value for name, value in wanted.items() if current.get(name) != value}

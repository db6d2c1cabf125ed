"""The messages that a learner sees, built from an allow-list.

Problems and their endings come from attempts, never from calls, so a refused pose cannot show
and a page needs no replay of the whole log.
"""

from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Any, Literal
from urllib.parse import quote

from ..domain import events as e
from ..domain.arguments import as_meant
from ..domain.calls import Call
from ..domain.chat import Chat
from ..domain.parts import Media, parts_of
from ..domain.photos import PHOTOS
from ..domain.roles import RECORD_ROLES, Roles
from ..domain.stopping import STOPPED
from ..domain.values import JsonObject, as_list, as_millis, as_object, as_text, moment_of, text_of
from .attempts import Attempt
from .hidden_text import NeedsFilter, shown_text
from .model import ReadModel

# Set on a reply that only repeats the words of a refused one.
SAID_BEFORE = "saidBefore"

MessageKind = Literal[
    "picks",
    "text",
    "thinking",
    "next",
    "dismissal",
    "answer",
    "reply",
    "failure",
    "problem",
    "conclusion",
    "question",
]


class ImageRef(ReadModel):
    """Its bytes are at `url`, or from `log.image`. An imported image has no known size."""

    index: int
    url: str
    mime_type: str
    width: int | None = None
    height: int | None = None


class Message(ReadModel):
    """`text` is the statement of a `problem` and the verdict of a `conclusion`."""

    position: int
    role: Literal["learner", "tutor"]
    kind: MessageKind
    text: str = ""
    # The record's id of the message, where the entry is a whole message.
    id: str | None = None
    at: datetime | None = None
    commit: bool | None = None
    # True of a reply that the learner cut short. Only such a reply can have no text.
    stopped: bool | None = None
    images: list[ImageRef] = []
    # The names of picks, or the options of a question.
    choices: list[str] = []
    # That of a question.
    call_id: str | None = None
    problem_call_id: str | None = None
    problem_kind: str | None = None
    # A problem's other arguments that the learner may see.
    shown: JsonObject = {}
    problem_position: int | None = None
    outcome: str | None = None
    solved: bool | None = None
    solution: str | None = None


def visible_messages(
    events: Sequence[e.Event],
    attempts: Iterable[Attempt],
    roles: Roles = RECORD_ROLES,
    needs_filter: NeedsFilter = lambda api: True,
) -> list[Message]:
    """One entry or none for each event. A result counts only if its reply is among the events."""
    from_attempts = {m.position: m for attempt in attempts for m in _of_attempt(attempt)}
    # Pairing looks no further back than the newest reply, so a stretch of the log is enough.
    pairing = Chat("", declared_roles=roles)
    entries = (
        _of_event(event, pairing.apply(event).call, roles, needs_filter)
        or from_attempts.get(event.originator_version)
        for event in events
    )
    return [entry for entry in entries if entry]


def _of_attempt(attempt: Attempt) -> Iterable[Message]:
    about: dict[str, Any] = {
        "problem_call_id": attempt.call_id,
        "problem_position": attempt.position,
        "problem_kind": attempt.kind,
        "outcome": attempt.outcome,
        "solved": attempt.solved if attempt.outcome else None,
    }
    yield Message(
        position=attempt.position,
        role="tutor",
        kind="problem",
        text=attempt.statement,
        shown=attempt.shown,
        at=attempt.posed_at,
        **about,
    )
    if attempt.closed_position is not None:
        concluded = attempt.solution is not None
        yield Message(
            position=attempt.closed_position,
            role="tutor" if concluded else "learner",
            kind="conclusion" if concluded else "dismissal",
            text=attempt.verdict or "",
            solution=attempt.solution,
            at=attempt.closed_at,
            **about,
        )


def _of_event(
    event: e.Event, call: Call | None, roles: Roles, needs_filter: NeedsFilter
) -> Message | None:
    data = event.data
    details = as_object(data.get("details"))
    question = call and roles.question(call.name)
    match event:
        case e.LearnerWrote():
            return _entry(event, "learner", "text", text_of(data.get("content")), **_refs(event))
        case e.ThinkingMarked():
            text = as_text(details.get("text"))
            text = text if text or PHOTOS in data else text_of(data.get("content"))
            call_id, commit = as_text(details.get("problemCallId")), details.get("commit") is True
            return _entry(
                event,
                "learner",
                "thinking",
                text,
                problem_call_id=call_id,
                commit=commit,
                **_refs(event),
            )
        case e.NextMarked():
            return _entry(event, "learner", "next", "")
        case e.PicksMarked():
            names = _labels(details.get("propositions"), "name")
            return _entry(event, "learner", "picks", "", choices=names)
        case e.ModelReplied():
            words = "" if data.get(SAID_BEFORE) else text_of(data.get("content"))
            text = shown_text(data, words, needs_filter)
            if data.get("stopReason") == "error":
                return _entry(event, "tutor", "failure", text)
            if data.get(STOPPED) is True:
                return _entry(event, "tutor", "reply", text, stopped=True)
            return _entry(event, "tutor", "reply", text) if text.strip() else None
        case e.ToolCalled() if call and question:
            asked = as_meant(data["call"].get("arguments"))
            names = [question.text] if question.text else ["question", "prompt"]
            text = next(filter(None, (as_text(asked.get(name)) for name in names)), "")
            options = _labels(asked.get(question.options), "label", "text")
            return _entry(event, "tutor", "question", text, choices=options, call_id=call.id)
        case e.ToolAcked() if question:
            if details.get("dismissed") is True:
                return None
            return _entry(event, "learner", "answer", text_of(data.get("content")))
        case _:
            return None


def images_in(event: e.Event) -> list[Media]:
    """Those that a learner sent. A link is not among them, since it could lead anywhere."""
    if type(event) not in (e.LearnerWrote, e.ThinkingMarked):
        return []
    parts = parts_of(event.data.get("content"))
    return [part for part in parts if type(part) is Media and part.is_image and part.data]


def _refs(event: e.Event) -> JsonObject:
    if type(event.data.get("content")) is str:
        return {}
    described = [{"mimeType": image.media_type} for image in images_in(event)]
    described = as_list(event.data.get(PHOTOS)) or described
    path = f"/v1/chats/{quote(event.originator_id, safe='')}/images/{event.originator_version}"
    refs = [
        ImageRef(
            index=index,
            url=f"{path}/{index}",
            mime_type=as_text(image.get("mimeType"))[:100],
            **{side: image[side] for side in ("width", "height") if type(image.get(side)) is int},
        )
        for index, image in enumerate(map(as_object, described))
    ]
    return {"images": refs}


def _labels(items: Any, *keys: str) -> list[str]:
    """An object's other fields stay hidden: one may say that it is the right option."""
    return list(filter(None, (_label(item, keys) for item in as_list(items))))


def _label(item: Any, keys: Iterable[str]) -> str:
    named = (as_text(as_object(item).get(key)) for key in keys)
    return as_text(item) or next(filter(None, named), "")


def _entry(
    event: e.Event, role: Literal["learner", "tutor"], kind: MessageKind, text: str, **more: Any
) -> Message:
    at = as_millis(event.data.get("timestamp"))
    return Message(
        position=event.originator_version,
        role=role,
        kind=kind,
        text=text,
        id=as_text(event.data.get("id")) or None,
        at=moment_of(at) if at else None,
        **more,
    )

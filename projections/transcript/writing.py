"""A format's writer, and what is done to each message on its way there."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from itertools import count
from typing import TypeAlias, TypeVar

from msgspec import to_builtins
from msgspec.structs import replace

from ...domain import wording
from ...domain.messages import ASSISTANT, TOOL, Message
from ...domain.parts import Media, Part, ToolCall, ToolResult, call_of, media, text
from ...domain.photos import Photo
from ...domain.values import JsonObject
from ..pictures import MediaLimits, fitted
from .cuts import after_a_cut
from .plan import Plan
from .repair import usable_call
from .sizes import within

T = TypeVar("T")
Pictures: TypeAlias = dict[tuple[str, MediaLimits], Photo | None]


class Writer(ABC):
    """Spells out one transcript, a stretch at a time. A shallow copy must be able to carry on."""

    media = MediaLimits()

    def __init__(self, recalled: Sequence[Message]) -> None:  # noqa: B027
        """`recalled` has the messages just before a cut. They tell of the server."""

    def settled(self, messages: list[Message]) -> int:
        """How many of these it can write without knowing what follows them."""
        return len(messages)

    def fit(self, messages: list[Message]) -> list[Message]:
        """With the provider's own demands met. Frameworks that call that provider need them too."""
        return messages

    @abstractmethod
    def write(self, written: list[JsonObject], messages: list[Message]) -> None:
        """Add fitted messages. It may change the last one that is already there, and no other."""

    @abstractmethod
    def request(self, system: list[Message], written: list[JsonObject]) -> JsonObject:
        """It may change the list and its first message, but not the writer."""


NewWriter: TypeAlias = Callable[[Sequence[Message]], Writer]


def copied(written: T) -> T:
    """A deep copy, which shares the strings and bytes."""
    return to_builtins(written, builtin_types=(bytes,))


class Shaper:
    """Carries out a plan on each message in turn."""

    def __init__(
        self, plan: Plan, limits: MediaLimits, pictures: Pictures, *, is_compacted: bool
    ) -> None:
        self._plan = plan
        self._limits = limits
        self._pictures = pictures
        self._is_cut = bool(plan.start or plan.media_from)
        # After a cut, an id is an alias only if the kept messages have it twice. So a transcript
        # does not depend on what was left out, which then need not be read.
        self._used_ids: set[str] | None = set() if plan.start or is_compacted else None

    def shaped(self, messages: list[Message], *, has_media: bool, is_final: bool) -> list[Message]:
        """Messages that are not final will come again."""
        plan = self._plan
        if has_media:
            messages = list(self._with_media_fitted(messages))
        if self._used_ids is not None:
            messages = _renamed(messages, self._used_ids, is_final=is_final)
        if self._is_cut or plan.recovery.unsigned_before:
            before = float("inf") if self._is_cut else plan.recovery.unsigned_before
            messages = [after_a_cut(m) if m.position < before else m for m in messages]
        return [within(message, plan.cap) for message in messages] if plan.cap else messages

    def _with_media_fitted(self, messages: list[Message]) -> Iterator[Message]:
        plan, place, seen = self._plan, 0, count()
        for message in messages:
            if message.role != TOOL:
                place, seen = message.position, count()
            is_refused = plan.recovery.drops_media_at(message.position)
            first_kept = (place + 1, 0) if is_refused else plan.media_from or (0, 0)
            drops = ((place, index) < first_kept for index in seen)
            yield replace(message, parts=self._fitted(message.parts, drops))

    def _fitted(self, parts: list[Part], drops: Iterator[bool]) -> list[Part]:
        return [
            self._media(part, is_dropped=next(drops))
            if type(part) is Media
            else replace(part, parts=self._fitted(part.parts, drops))
            if type(part) is ToolResult
            else part
            for part in parts
        ]

    def _media(self, part: Media, *, is_dropped: bool) -> Part:
        if is_dropped:
            return text(wording.left_out("image" if part.is_image else "file", part.name[:200]))
        if not (part.is_image and part.data):
            return part
        key = (part.data, self._limits)
        if key not in self._pictures:
            picture = fitted(*key)
            # Keeping the log's own text saves a copy of it.
            is_same = picture and picture.data == part.data
            self._pictures[key] = (
                replace(picture, data=part.data) if picture and is_same else picture
            )
        if (picture := self._pictures[key]) is None:
            return text(wording.BAD_IMAGE)
        is_same = (picture.media_type, picture.data) == (part.media_type, part.data)
        return part if is_same else media(picture.media_type, data=picture.data)


def _renamed(messages: list[Message], used: set[str], *, is_final: bool) -> list[Message]:
    renamed: list[Message] = []
    names: dict[str, str] = {}
    taken: list[str] = []
    for message in messages:
        if message.role == ASSISTANT:
            names = {}
            for position, call in enumerate(message.calls, message.position + 1):
                is_own = call.id == call.block.get("id") and call.id not in used
                new = call.id if is_own else usable_call(call_of(call.block), position, used).id
                used.add(new)
                taken.append(new)
                if new != call.id:
                    names[call.id] = new
        if names and message.role in (ASSISTANT, TOOL):
            message = replace(message, parts=[_with_id(part, names) for part in message.parts])
        renamed.append(message)
    if not is_final:
        used.difference_update(taken)
    return renamed


def _with_id(part: Part, names: dict[str, str]) -> Part:
    if type(part) is ToolCall:
        return replace(part, id=names.get(part.id, part.id))
    if type(part) is ToolResult:
        return replace(part, call_id=names.get(part.call_id, part.call_id))
    return part

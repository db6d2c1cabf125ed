"""The law as a small object for other people's projections."""

from typing import Self

from msgspec import json

from ..domain.chat import RULES_VERSION, Chat
from ..domain.errors import InvalidInput
from ..domain.events import ChatErased, Event, RecordImported
from .attempts import Attempt, attempt_row
from .standing import FindingCounts, still_standing
from .summary import ChatState, state_of


class ChatFold:
    """Folds one chat's events. It can be saved beside a consumer's rows and resumed."""

    def __init__(self, chat_id: str) -> None:
        self._chat = Chat(chat_id)
        # The findings of its newest import that still stand, and that import's version.
        self._counts: FindingCounts = {}
        self._found_at = 0

    def apply(self, event: Event) -> list[Attempt]:
        """Take the chat's next event, and answer with the attempts that it opened or changed."""
        chat = self._chat
        follows = event.originator_version == chat.version + 1 or type(event) is ChatErased
        if event.originator_id != chat.id or not follows:
            raise InvalidInput(
                f"event {event.originator_version} of chat {event.originator_id!r} does not follow "
                f"event {chat.version} of chat {chat.id!r}"
            )
        problems = chat.apply(event).problems
        if type(event) is RecordImported or type(event) is ChatErased:
            self._counts, self._found_at = event.data.get("findingCounts", {}), chat.version
        self._counts = still_standing(self._counts, self._found_at, chat, [event])
        return [attempt_row(chat, p).as_attempt(p.solution, p.verdict) for p in problems]

    @property
    def state(self) -> ChatState:
        return state_of(self._chat, self._counts)

    def dumps(self) -> str:
        """Holds the active problem's hidden solution: keep it from learners."""
        return json.encode((RULES_VERSION, self._chat, self._counts, self._found_at)).decode()

    @classmethod
    def loads(cls, saved: str) -> Self:
        (rules,) = json.decode(saved)[:1]
        if rules != RULES_VERSION:
            raise InvalidInput(
                f"this fold was saved under rules {rules}, not {RULES_VERSION}: "
                "rebuild the projection"
            )
        fold = cls("")
        _, fold._chat, fold._counts, fold._found_at = json.decode(
            saved, type=tuple[int, Chat, FindingCounts, int]
        )
        return fold

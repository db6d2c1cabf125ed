"""A model whose call was refused often says the same words again, and makes the same call."""

from ...domain.messages import Message, message_of
from ...domain.values import JsonObject
from ...projections.learner_view import SAID_BEFORE
from ..api.answers import Step

_MOST_TRIES = 3


class Repeats:
    """Follows the steps of one turn."""

    def __init__(self) -> None:
        # What the learner has heard in refused steps.
        self._heard: list[str] = []
        self._refused: list[object] = []
        self._words = ""
        self._is_new = False

    def news_in(self, text: str) -> str:
        """A step's words are held back for as long as they repeat those of a refused one."""
        if self._is_new or not self._heard:
            return text
        self._words += text
        self._is_new = not any(heard.startswith(self._words.strip()) for heard in self._heard)
        return self._words if self._is_new else ""

    def ended(self, reply: JsonObject) -> tuple[JsonObject, str]:
        """The reply to store, and the words that were held back in vain."""
        held_back = "" if self._is_new else self._words
        self._words, self._is_new = "", False
        if self._heard and _message(reply).text.strip() in self._heard:
            return {**reply, SAID_BEFORE: True}, ""
        return reply, held_back

    def is_hopeless(self, reply: JsonObject, step: Step) -> bool:
        if any(not result.is_error for result in step.results):
            self._heard, self._refused = [], []
            return False
        message = _message(reply)
        calls = [(call.name, call.arguments) for call in message.calls]
        self._heard += filter(None, [message.text.strip()])
        self._refused.append(calls)
        return bool(calls) and self._refused.count(calls) >= _MOST_TRIES


def _message(reply: JsonObject) -> Message:
    return message_of({"role": "assistant", **reply})

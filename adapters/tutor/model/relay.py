"""A model's stream as the learner hears it: never thinking, and never a call's arguments."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace

from pydantic_ai.messages import (
    ModelResponse,
    ModelResponsePart,
    PartDeltaEvent,
    PartStartEvent,
    TextPart,
    TextPartDelta,
    ThinkingPart,
)
from pydantic_ai.models import StreamedResponse

from ....projections.hidden_text import CLOSES_THINKING, TextFilter

# The tag, and the character before it that tells whether it is quoted.
_TAIL_LENGTH = len("`</think>")


class Relay:
    """Passes on one reply's text.

    Where the prompt may have ended in `<think>`, which `holds` tells from the name that the server
    gives its model, the text waits for `</think>`, for separate reasoning or for `settle`.
    """

    def __init__(self, say: Callable[[str], None], holds: Callable[[str], bool]) -> None:
        self._say = say
        self._holds = holds
        self._filters: defaultdict[int, TextFilter] = defaultdict(TextFilter)
        self._speaking: int | None = None
        # None until the reply's first words or thinking.
        self._is_holding: bool | None = None
        self._tail = " "
        self._held_thinking = False

    @property
    def began_in_thinking(self) -> bool:
        return self._held_thinking or any(f.began_in_thinking for f in self._filters.values())

    async def follow(self, stream: StreamedResponse) -> None:
        async for event in stream:
            match event:
                case PartStartEvent(part=ThinkingPart()) if self._is_holding is None:
                    self._is_holding = False
                case (
                    PartStartEvent(index=index, part=TextPart(content=piece))
                    | PartDeltaEvent(index=index, delta=TextPartDelta(content_delta=piece))
                ):
                    if self._is_holding is None and piece.strip():
                        self._is_holding = self._holds(stream.model_name)
                    self._pass(index, self._after_thinking(piece) if self._is_holding else piece)
                case _:
                    pass
        if self._is_holding:
            # The tag may have been the last of the text.
            self._after_thinking(" ")
        self._finish()

    def settle(self, response: ModelResponse, *, is_thinking: bool) -> ModelResponse:
        """The whole reply with its held thinking marked. `is_thinking` judges text still held."""
        if self._held_thinking or (self._is_holding and is_thinking):
            return replace(response, parts=list(_opening_as_thinking(response)))
        if self._is_holding:
            for index, part in enumerate(response.parts):
                if isinstance(part, TextPart):
                    self._pass(index, part.content)
            self._finish()
        return response

    def _after_thinking(self, piece: str) -> str:
        text = self._tail + piece
        self._tail = text[-_TAIL_LENGTH:]
        end = CLOSES_THINKING.search(text, 1)
        rest = text[end.end() :] if end else ""
        if rest:
            self._is_holding, self._held_thinking = False, True
        return rest

    def _pass(self, index: int, piece: str) -> None:
        text = self._filters[index].feed(piece)
        if text := text.lstrip() if self._speaking is None else text:
            # As the stored message joins its text blocks.
            self._say(text if self._speaking in (None, index) else f"\n{text}")
            self._speaking = index

    def _finish(self) -> None:
        self._say("".join(text.finish() for text in self._filters.values()))


def _opening_as_thinking(response: ModelResponse) -> Iterator[ModelResponsePart]:
    """All text before the first `</think>`. A server's tool parser may have cut it into parts."""
    rest: list[str] = []
    for part in response.parts:
        if rest or not isinstance(part, TextPart):
            yield part
            continue
        thought, *rest = CLOSES_THINKING.split(part.content, maxsplit=1)
        yield ThinkingPart(thought)
        if rest:
            yield replace(part, content=rest[0])

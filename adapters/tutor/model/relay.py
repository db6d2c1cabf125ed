"""A model's stream as the learner hears it: never thinking, and never a call's arguments."""

from collections.abc import Awaitable, Callable

from pydantic_ai.messages import (
    PartDeltaEvent,
    PartStartEvent,
    TextPart,
    TextPartDelta,
    ThinkingPart,
)
from pydantic_ai.models import StreamedResponse

from ....projections.hidden_text import TextFilter


class Relay:
    """Passes on one reply's text.

    `doubts` is for a protocol that can leave thinking in the text. It tells, by the name that the
    server gives its model, whether the text must wait until the reply shows what it is.
    """

    def __init__(
        self, say: Callable[[str], None], doubts: Callable[[str], Awaitable[object]] | None
    ) -> None:
        self._say = say
        self._doubts = doubts
        self._filter: TextFilter | None = None
        self._holds = False
        self._speaking: int | None = None
        self._has_spoken = False

    @property
    def spoke_thinking(self) -> bool:
        """A model that had earned trust began in thinking after all."""
        return bool(self._filter and self._filter.began_in_thinking and not self._holds)

    async def follow(self, stream: StreamedResponse) -> None:
        async for event in stream:
            match event:
                case PartStartEvent(part=ThinkingPart()) if self._doubts and not self._filter:
                    self._filter = TextFilter()
                case (
                    PartStartEvent(index=index, part=TextPart(content=piece))
                    | PartDeltaEvent(index=index, delta=TextPartDelta(content_delta=piece))
                ):
                    if self._doubts and not self._filter:
                        self._holds = bool(await self._doubts(stream.model_name))
                        self._filter = TextFilter(holds=self._holds)
                    # As the stored message joins its text blocks.
                    piece = piece if self._speaking in (None, index) else f"\n{piece}"
                    self._speaking = index
                    self._pass(self._filter.feed(piece) if self._filter else piece)
                case _:
                    pass

    def finish(self) -> None:
        """Say what is still held, now that it is known for text."""
        if self._filter:
            self._pass(self._filter.finish())

    def _pass(self, text: str) -> None:
        if text := text if self._has_spoken else text.lstrip():
            self._has_spoken = True
            self._say(text)

"""Chat Completions with `reasoning_details`, which pydantic-ai keeps only for `openrouter:NAME`.

A router can also be reached by its address or through a proxy, and Gemini behind it refuses a
call that comes back without them.
"""

from collections.abc import Iterable
from typing import Any, cast

from openai.types.chat import ChatCompletionMessageParam
from openai.types.chat.chat_completion_chunk import Choice
from pydantic_ai.messages import ModelResponse, ModelResponseStreamEvent
from pydantic_ai.models import Model
from pydantic_ai.models.openai import OpenAIChatModel, OpenAIStreamedResponse

from ....domain.values import JsonObject, as_list, as_object, as_text
from ...formats.pydantic_ai_writer import DETAILS


class _Stream(OpenAIStreamedResponse):
    def _map_thinking_delta(self, choice: Choice) -> Iterable[ModelResponseStreamEvent]:
        for piece in as_list(getattr(choice.delta, DETAILS, None)):
            self.provider_details = self.provider_details or {}
            _add(self.provider_details.setdefault(DETAILS, []), as_object(piece))
        return super()._map_thinking_delta(choice)


def _add(details: list[JsonObject], piece: JsonObject) -> None:
    """Words come in pieces, and their signature last. Encrypted data comes whole."""
    last = details[-1] if details else {}
    key = {"reasoning.text": "text", "reasoning.summary": "summary"}.get(as_text(piece.get("type")))
    is_same = all(last.get(name) == piece.get(name) for name in ("type", "index"))
    if key and is_same and not last.get("signature"):
        words = as_text(last.get(key)) + as_text(piece.get(key))
        last |= {name: value for name, value in piece.items() if value} | {key: words}
    else:
        details.append(dict(piece))


class CompatibleModel(OpenAIChatModel):
    @classmethod
    def like(cls, model: Model) -> Model:
        provider: Any = model.provider
        return cls(
            model.model_name, provider=provider, profile=model.profile, settings=model.settings
        )

    @property
    def streamed_response_cls(self) -> type[OpenAIStreamedResponse]:
        return _Stream

    def _map_model_response(self, message: ModelResponse) -> ChatCompletionMessageParam | None:
        mapped = super()._map_model_response(message)
        if mapped and (details := (message.provider_details or {}).get(DETAILS)):
            return cast("ChatCompletionMessageParam", {**mapped, DETAILS: details})
        return mapped

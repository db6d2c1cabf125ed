"""A model as the tutor. We own the loop, and pydantic-ai owns the providers."""

import os
import re
from functools import partial
from pathlib import Path

from pydantic_ai import exceptions as ai
from pydantic_ai.direct import model_request_stream
from pydantic_ai.messages import InstructionPart, ModelResponse, TextPart
from pydantic_ai.models import Model, ModelRequestParameters, infer_model
from pydantic_ai.settings import ModelSettings
from pydantic_ai.tools import ToolDefinition

from ....domain.errors import InvalidInput
from ....domain.values import JsonObject
from ....projections.hidden_text import filtered, may_think_first
from ....projections.transcript import openai
from ....projections.transcript.neutral import AssistantMessage, Message
from ..failures import Failure, TutorFailed
from ..text_files import read_text
from ..tutor import Cue, TurnLimits, Tutor
from .messages import api_of, cost_of, history, record_message
from .relay import Relay

SHIPPED_PROMPT = Path(__file__).with_name("prompt.md")

# The transcript's prefix is stable, so caching pays. Only Google's client does not retry by itself.
_DEFAULT_SETTINGS: ModelSettings = {"cache": True, "max_retries": 2}
# pydantic-ai takes this for any other bad request.
_LLAMA_CPP_OVERFLOW = "exceed_context_size_error"
# Marks a reply whose text began as thinking.
_THOUGHT_FIRST = "thoughtFirst"
# The first match counts.
_FAILURES: dict[type[Exception], Failure] = {
    ai.ModelAuthenticationError: Failure.CREDENTIALS,
    ai.ModelNotFoundError: Failure.UNKNOWN_MODEL,
    ai.ModelContextWindowExceededError: Failure.TOO_LONG,
    ai.ModelRequestRejectedError: Failure.REJECTED,
    ai.ModelRateLimitError: Failure.BUSY,
    ai.ModelQuotaExceededError: Failure.BUSY,
    ai.ModelUnavailableError: Failure.BUSY,
    ai.ModelTimeoutError: Failure.TIMEOUT,
    ai.ModelRequestTimeout: Failure.TIMEOUT,
    ai.ModelConnectionError: Failure.UNREACHABLE,
    ai.ContentFilterError: Failure.FILTERED,
    ai.UnexpectedModelBehavior: Failure.EMPTY,
    ai.ModelAPIError: Failure.PROVIDER,
}


class ModelTutor(Tutor):
    """Takes a name such as `anthropic:NAME`, or any pydantic-ai `Model`."""

    def __init__(
        self,
        model: Model | str,
        *,
        prompt: str | None = None,
        settings: ModelSettings | None = None,
        max_messages: int | None = None,
        thinks_first: bool | None = None,
        limits: TurnLimits | None = None,
    ) -> None:
        self._model = _model_named(model) if isinstance(model, str) else model
        self._prompt = prompt or read_text(SHIPPED_PROMPT, "prompt")
        self._settings = _DEFAULT_SETTINGS | (self._model.settings or {}) | (settings or {})
        self._max_messages = max_messages
        self._thinks_first = thinks_first
        self._has_thought_first = False
        self.label = self._model.model_name
        self.limits = limits or self.limits

    async def reply(self, cue: Cue) -> JsonObject:
        transcript = await cue.turn.neutral_transcript(max_messages=self._max_messages)
        instructions = "\n\n".join([self._prompt, *(m.text for m in transcript.system)])
        tools = [
            ToolDefinition(
                name=tool["name"],
                description=tool["description"],
                parameters_json_schema=tool["input_schema"],
                strict=False,
            )
            for tool in cue.log.sync.tools("anthropic")
        ]
        relay, stream = Relay(cue.say, partial(self._may_think_first, transcript.messages)), None
        try:
            async with model_request_stream(
                self._model,
                history(transcript.messages, self._model),
                model_settings=self._settings,
                model_request_parameters=ModelRequestParameters(
                    function_tools=tools, instruction_parts=[InstructionPart(instructions)]
                ),
            ) as stream:
                try:
                    await relay.follow(stream)
                finally:
                    self._has_thought_first |= relay.began_in_thinking
                    cue.spend(cost_of(stream.get()))
        except tuple(_FAILURES) as error:
            raise _failure_of(error, had_begun=stream is not None) from None
        response = stream.get()
        self._require_whole(response)
        if not response.tool_calls:
            # A whole reply without thinking clears a model that was only talked into a `</think>`.
            self._has_thought_first = relay.began_in_thinking
        # Some models go from thinking to a call without closing it.
        is_thinking = response.finish_reason == "length" or (
            bool(response.tool_calls)
            and self._surely_thinks_first(transcript.messages, stream.model_name)
        )
        response = relay.settle(response, is_thinking=is_thinking)
        if not response.tool_calls and any(
            filtered(part.content).has_call for part in response.parts if isinstance(part, TextPart)
        ):
            raise TutorFailed(Failure.EMPTY, "a call written as text")
        message = record_message(response, self._model)
        return {**message, _THOUGHT_FIRST: True} if relay.began_in_thinking else message

    def _may_think_first(self, messages: list[Message], served: str) -> bool:
        """Enough to make text wait."""
        if self._thinks_first is not None:
            return self._thinks_first
        return self._has_thought_first or self._is_named_so(served) or _has_shown(messages, served)

    def _surely_thinks_first(self, messages: list[Message], served: str) -> bool:
        """Enough to hide text. Other chats do not count: a learner can ask for a `</think>`."""
        if self._thinks_first is not None:
            return self._thinks_first
        return self._is_named_so(served) and _has_shown(messages, served)

    def _is_named_so(self, served: str) -> bool:
        # llama.cpp answers to any name, and gives the model's own in its reply.
        return may_think_first(self.label) or may_think_first(served)

    def _require_whole(self, response: ModelResponse) -> None:
        if response.finish_reason == "content_filter":
            raise TutorFailed(Failure.FILTERED)
        if response.finish_reason == "error":
            raise TutorFailed(Failure.PROVIDER)
        # Here pydantic-ai takes a silent end for a normal one. A whole stream ends with a finish
        # reason or, from the few servers that send none, with its usage.
        ended_silently = (
            api_of(self._model) == openai.API
            and "finish_reason" not in (response.provider_details or {})
            and not response.usage.output_tokens
        )
        if response.state != "complete" or ended_silently:
            raise TutorFailed(Failure.CUT)
        if response.finish_reason == "length" and not response.tool_calls:
            raise TutorFailed(Failure.CUT, "token limit")


def _has_shown(messages: list[Message], model: str) -> bool:
    """Whether this model has thought first in this chat."""
    return any(
        isinstance(m, AssistantMessage) and _THOUGHT_FIRST in m.logged and m.model == model
        for m in messages
    )


def _failure_of(error: Exception, *, had_begun: bool) -> TutorFailed:
    failure = next(failure for kind, failure in _FAILURES.items() if isinstance(error, kind))
    if failure is Failure.UNREACHABLE and had_begun:
        failure = Failure.CUT
    is_http = isinstance(error, ai.ModelHTTPError)
    if is_http and _LLAMA_CPP_OVERFLOW in str(error.body):
        failure = Failure.TOO_LONG
    return TutorFailed(failure, f"HTTP {error.status_code}" if is_http else type(error).__name__)


def _model_named(name: str) -> Model:
    provider, _, model = name.partition(":")
    if not provider or not model:
        raise InvalidInput(f"invalid model {name!r}: write PROVIDER:NAME, such as openai:{name}")
    # For pydantic-ai `openai` is the Responses API, which few compatible servers have.
    if provider == "openai" and os.environ.get("OPENAI_BASE_URL"):
        provider = "openai-chat"
    try:
        return infer_model(f"{provider}:{model}")
    except (ai.UserError, ImportError) as error:
        cause = " ".join(str(error).split())
        # The rest of that advice is about pydantic-ai's own classes.
        if variable := re.search(r"`(\w+)` environment variable", cause):
            cause = f"set {variable[1]}"
        raise InvalidInput(f"cannot use the model {name!r}: {cause}") from None

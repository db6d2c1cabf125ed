"""A model as the tutor. We own the loop, and pydantic-ai owns the providers."""

import asyncio
import os
import re
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from msgspec.structs import asdict
from pydantic_ai import exceptions as ai
from pydantic_ai.direct import model_request_stream
from pydantic_ai.messages import (
    InstructionPart,
    ModelMessage,
    ModelMessagesTypeAdapter,
    ModelRequest,
    ModelResponse,
)
from pydantic_ai.models import Model, ModelRequestParameters, infer_model
from pydantic_ai.models.wrapper import WrapperModel
from pydantic_ai.settings import ModelSettings
from pydantic_ai.tools import ToolDefinition

from ....domain.errors import InvalidInput
from ....domain.messages import Message
from ....domain.values import JsonObject
from ....projections.hidden_text import WITHHELD
from ....projections.transcript.remedies import budget_for
from ....projections.transcript.tools import tool_schemas
from ...api.cancellation import uninterrupted
from ...api.compaction import make_room
from ...api.transcripts import limits_of
from ...formats import anthropic, gemini, mistral, openai, pydantic_ai, responses
from ...formats.converted import Keeping, converted
from ...formats.habits import with_thinking_apart
from ...formats.pydantic_ai_writer import PydanticAIWriter, Target
from ...formats.refusals import refusal_in
from ...formats.registry import PROVIDERS, needs_filter
from ..failures import Failure, TutorFailed
from ..text_files import read_text
from ..tutor import Cue, TurnLimits, Tutor
from .relay import Relay

SHIPPED_PROMPT = Path(__file__).with_name("prompt.md")

# The transcript's prefix is stable, so caching pays. Only Google's client does not retry by itself.
_DEFAULT_SETTINGS: ModelSettings = {"cache": True, "max_retries": 2}
# By name, because importing a model's class needs its provider's library.
_APIS = {
    "AnthropicModel": anthropic.API,
    "OpenAIChatModel": openai.API,
    "OpenAIResponsesModel": responses.API,
    "MistralModel": mistral.API,
    "GoogleModel": gemini.API,
}
_SPENT = ("api", "provider", "model", "usage")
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


class _Unanswered(Exception):
    """The provider's error or stop reason, and the failure that it is if nothing mends it."""

    def __init__(self, error: Exception | str, failed: TutorFailed) -> None:
        self.error, self.failed = error, failed


class ModelTutor(Tutor):
    """Takes a name such as `anthropic:NAME`, or any pydantic-ai `Model`."""

    def __init__(
        self,
        model: Model | str,
        *,
        prompt: str | None = None,
        settings: ModelSettings | None = None,
        max_messages: int | None = None,
        max_tokens: int | None = None,
        thinks_first: bool | None = None,
        limits: TurnLimits | None = None,
    ) -> None:
        self._model = _model_named(model) if isinstance(model, str) else model
        if type(self._model).__name__ == "OpenAIChatModel":
            from .compatible import CompatibleModel

            self._model = CompatibleModel.like(self._model)
        self._prompt = prompt or read_text(SHIPPED_PROMPT, "prompt")
        self._settings = _DEFAULT_SETTINGS | (self._model.settings or {}) | (settings or {})
        window = self._model.context_window
        self._limits = limits_of(max_messages, max_tokens or (window and budget_for(window)))
        self._thinks_first = thinks_first
        self._target = target_of(self._model)
        self._writer = partial(Keeping, inner=partial(PydanticAIWriter, target=self._target))
        self.label = self._model.model_name
        self.limits = limits or self.limits

    async def reply(self, cue: Cue) -> JsonObject:
        said: list[str] = []
        cost: JsonObject = {}

        def say(text: str) -> None:
            said.append(text)
            cue.say(text)

        def spend(more: JsonObject) -> None:
            cost.update(more)
            cue.spend(more)

        while True:
            await make_room(cue.log, cue.turn, self._limits, self._summarise)
            try:
                return await self._ask(replace(cue, say=say, spend=spend))
            except _Unanswered as refused:
                # If the learner has heard part of a reply, it is their Retry that asks again.
                if not await cue.turn.recover(refused.error, **asdict(self._limits)) or any(said):
                    raise refused.failed from None
            # It is recorded here, so a later failure must not count it again.
            dropped = cost.copy()
            spend({"usage": {}})
            await uninterrupted(cue.turn.salvage(dropped))

    async def _summarise(self, request: str) -> Message:
        asked = [ModelRequest.user_text_prompt(request)]
        async with model_request_stream(
            self._model, asked, model_settings=self._settings
        ) as stream:
            async for _ in stream:
                pass
        return self._read(stream.get())

    async def _ask(self, cue: Cue) -> JsonObject:
        log, chat = cue.log.sync, cue.turn.chat
        request = await asyncio.to_thread(log.transcripts.shared, chat, self._writer, self._limits)
        instructions = "\n\n".join([self._prompt, *request["system"]])
        tools = [
            ToolDefinition(
                name=name, description=about, parameters_json_schema=schema, strict=False
            )
            for name, about, schema in tool_schemas()
        ]

        async def doubts(model: str) -> int:
            return await asyncio.to_thread(
                log.habits.doubt, chat, model, thinks_first=self._thinks_first
            )

        relay, stream = Relay(cue.say, doubts if needs_filter(self._target.api) else None), None
        try:
            async with model_request_stream(
                self._model,
                as_objects(request["messages"]),
                model_settings=self._settings,
                model_request_parameters=ModelRequestParameters(
                    function_tools=tools, instruction_parts=[InstructionPart(instructions)]
                ),
            ) as stream:
                try:
                    await relay.follow(stream)
                finally:
                    # Even a reply that broke off has a cost, and tells of its model.
                    reply = self._read(stream.get())
                    judged = log.habits.judged(chat, reply, thinks_first=self._thinks_first)
                    cue.spend({key: reply.own[key] for key in _SPENT})
                    if relay.spoke_thinking:
                        cue.spend({WITHHELD: True})
        except tuple(_FAILURES) as error:
            had_begun = bool(stream and stream.get().parts)
            raise _Unanswered(error, _failure_of(error, had_begun=had_begun)) from None
        stop_reason = str((stream.get().provider_details or {}).get("finish_reason"))
        if refusal_in(stop_reason):
            raise _Unanswered(stop_reason, TutorFailed(Failure.CUT, "context window"))
        if WITHHELD not in judged.own:
            relay.finish()
        _require_usable(stream.get(), reply, judged)
        return with_thinking_apart(judged).as_json()

    def _read(self, response: ModelResponse) -> Message:
        (dumped,) = ModelMessagesTypeAdapter.dump_python([response], mode="json")
        return pydantic_ai.read_reply(dumped, self._target.api)


def as_objects(messages: list[JsonObject]) -> list[ModelMessage]:
    return converted(messages, lambda each: ModelMessagesTypeAdapter.validate_python([each])[0])


def target_of(model: Model) -> Target:
    @cache
    def accepts(provider: str, system: str | None) -> bool:
        origin = ModelResponse([], provider_name=provider, canonical_system=system)
        return model.accepts_stateless_artifacts(origin)

    inner = model
    while isinstance(inner, WrapperModel):
        inner = inner.wrapped
    known = (_APIS[kind.__name__] for kind in type(inner).__mro__ if kind.__name__ in _APIS)
    api = next(known, "pydantic-ai")
    writer = next((each.writer for each in PROVIDERS.values() if each.api == api), None)
    return Target(api, model.system, model.model_name, accepts, writer)


def _require_usable(response: ModelResponse, reply: Message, judged: Message) -> None:
    if reply.stop_reason == "aborted":
        raise TutorFailed(Failure.FILTERED)
    if reply.stop_reason == "error":
        raise TutorFailed(Failure.PROVIDER if response.finish_reason == "error" else Failure.CUT)
    if reply.stop_reason == "length" and not reply.calls:
        raise TutorFailed(Failure.CUT, "token limit")
    if judged.stop_reason == "error":
        raise TutorFailed(Failure.EMPTY, "a call written as text")


def _failure_of(error: Exception, *, had_begun: bool) -> TutorFailed:
    failure = next(failure for kind, failure in _FAILURES.items() if isinstance(error, kind))
    if failure is Failure.UNREACHABLE and had_begun:
        failure = Failure.CUT
    is_http = isinstance(error, ai.ModelHTTPError)
    if (refusal := refusal_in(error)) and refusal.cause == "too_long":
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

"""A pydantic-ai agent on the log."""

from collections.abc import AsyncIterable
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, cast

from ...domain.messages import Message
from ...domain.parts import ToolResult
from ...domain.values import JsonObject, as_object
from ...projections.transcript.writing import NewWriter
from ..api.arguments import InputLike
from ..api.async_log import AsyncTutorLog
from ..api.log import TutorLog
from ..formats import pydantic_ai as spelled
from ..formats.converted import Keeping
from ..formats.pydantic_ai_writer import PydanticAIWriter
from .extras import needs_extra
from .running import Driver, OnEvent, Streamed, run_with, run_with_sync
from .turn import AgentTurn

with needs_extra("pydantic-ai"):
    from pydantic_ai import (
        AgentRunResult,
        CallToolsNode,
        DeferredToolRequests,
        DeferredToolResults,
        FunctionToolset,
        ModelRequestNode,
        RunContext,
        Tool,
        ToolDefinition,
        ToolFailed,
    )
    from pydantic_ai import messages as ai
    from pydantic_ai.agent import AbstractAgent
    from pydantic_ai.capabilities import (
        AbstractCapability,
        CapabilityOrdering,
        ReinjectSystemPrompt,
    )
    from pydantic_ai.direct import model_request
    from pydantic_ai.models import Model, ModelRequestContext, infer_model
    from pydantic_ai.result import FinalResult
    from pydantic_ai.usage import RunUsage
    from pydantic_graph import End

    from ..tutor.model.tutor import as_objects, target_of

__all__ = ["TutorLogCapability", "history", "run", "run_stream", "run_sync"]

_MESSAGES = ai.ModelMessagesTypeAdapter
_FORMAT = spelled.PydanticAI()
_ANY_MODEL = partial(Keeping, inner=PydanticAIWriter)
# The cache knows a writer by its identity, and a model may be made anew for each run.
_WRITERS: dict[tuple[type, str, str], tuple[NewWriter, str]] = {}
# By these a capability can reject or rewrite a reply.
_JUDGING_HOOKS = [
    f"{when}_{what}"
    for when in ("after", "wrap")
    for what in ("run", "node_run", "model_request", "output_validate", "output_process")
] + ["before_output_validate", "before_output_process", "wrap_run_event_stream"]
# Every agent has these.
_BUNDLED = ("ToolSearch", "PendingMessageDrainCapability")


async def run(
    log: AsyncTutorLog,
    chat: str,
    agent: AbstractAgent[Any, Any],
    learner_input: InputLike,
    **options: Any,
) -> AgentRunResult[Any]:
    """One turn. Options that `agent_turn` does not take go to `agent.run`."""
    return await run_with(PydanticAIDriver(agent, options), log, chat, learner_input)


def run_stream(
    log: AsyncTutorLog,
    chat: str,
    agent: AbstractAgent[Any, Any],
    learner_input: InputLike,
    **options: Any,
) -> Streamed[AgentRunResult[Any]]:
    return Streamed(PydanticAIDriver(agent, options), log, chat, learner_input)


def run_sync(
    log: TutorLog,
    chat: str,
    agent: AbstractAgent[Any, Any],
    learner_input: InputLike,
    *,
    on_event: OnEvent | None = None,
    **options: Any,
) -> AgentRunResult[Any]:
    """With `on_event` it streams, and calls that in the caller's thread."""
    return run_with_sync(PydanticAIDriver(agent, options), log, chat, learner_input, on_event)


def history(turn: AgentTurn, model: Model | None = None) -> JsonObject:
    """The keyword arguments that give `agent.run` the transcript. It blocks."""
    request = turn.transcript(_writer_and_api(model)[0])
    messages = list(map(_changeable, as_objects(request["messages"])))
    given: JsonObject = {"message_history": messages, "instructions": request["system"]}
    if turn.is_resuming:
        # The transcript has a stand-in for each result that is still to come.
        last = messages.pop()
        done = [p for p in last.parts if getattr(p, "tool_call_id", None) not in turn.open_calls]
        messages += [replace(last, parts=done)] if done else []
        approvals: Any = dict.fromkeys(turn.open_calls, True)
        given["deferred_tool_results"] = DeferredToolResults(approvals=approvals)
    return given


@dataclass
class TutorLogCapability(AbstractCapability[Any]):
    """Records and gates one run's steps, and ends the run where the turn ends."""

    turn: AgentTurn

    def get_ordering(self) -> CapabilityOrdering:
        return CapabilityOrdering(position="outermost")

    def get_toolset(self) -> FunctionToolset[Any]:
        # The gate answers these, so their function never runs.
        tools = [Tool[Any].from_schema(_unused, *described) for described in self.turn.tools]
        for tool in tools:
            tool.strict = False
        return FunctionToolset(tools)

    async def prepare_tools(
        self, ctx: RunContext[Any], tool_defs: list[ToolDefinition]
    ) -> list[ToolDefinition]:
        in_order = self.turn.slot_tools
        return [replace(t, sequential=True) if t.name in in_order else t for t in tool_defs]

    async def wrap_model_request(
        self, ctx: RunContext[Any], *, request_context: ModelRequestContext, handler: Any
    ) -> ai.ModelResponse:
        self.turn.asking()
        response = await handler(request_context)
        reason = as_object(response.provider_details).get("finish_reason")
        self.turn.replied(_read(response, request_context.model), reason)
        return response

    async def before_node_run(self, ctx: RunContext[Any], *, node: Any) -> Any:
        if isinstance(node, CallToolsNode) and node.model_response.tool_calls:
            await self.turn.do(self.turn.accept)
        return node  # pyright: ignore[reportUnknownVariableType]

    async def wrap_tool_validate(
        self, ctx: RunContext[Any], *, call: ai.ToolCallPart, tool_def: Any, args: Any, handler: Any
    ) -> Any:
        """The gate's refusal spends no retry, and nobody is asked to approve such a call."""
        if call.tool_call_id in self.turn.open_calls or self._answer_to(call) is None:
            return await handler(args)
        return {}

    async def wrap_tool_execute(
        self, ctx: RunContext[Any], *, call: ai.ToolCallPart, tool_def: Any, args: Any, handler: Any
    ) -> Any:
        if (answer := self._answer_to(call)) is not None:
            return answer
        returned = await handler(args)
        whole = cast(
            "Any", returned if isinstance(returned, ai.ToolReturn) else ai.ToolReturn(returned)
        )
        part = ai.ToolReturnPart(
            call.tool_name, whole.return_value, call.tool_call_id, metadata=whole.metadata
        )
        await self.turn.do(self.turn.record, _result_of(part, whole.content))
        return returned  # pyright: ignore[reportUnknownVariableType]

    def _answer_to(self, call: ai.ToolCallPart) -> str | None:
        answer = self.turn.answer_to(call.tool_call_id)
        if answer and answer.is_error:
            raise ToolFailed(answer.text)
        return answer.text if answer else None

    async def after_node_run(self, ctx: RunContext[Any], *, node: Any, result: Any) -> Any:
        turn = self.turn
        if not (isinstance(node, CallToolsNode) and isinstance(result, ModelRequestNode)):
            return result  # pyright: ignore[reportUnknownVariableType]
        if await turn.has_nothing_to_add():
            return End(FinalResult(""))
        if not node.model_response.tool_calls:
            await turn.do(turn.require_words)
        request = result.request
        if turn.is_pending or turn.held.state.open_calls:
            await turn.do(self._go_on, request)
        if not (turn.ended and node.model_response.tool_calls):
            return result  # pyright: ignore[reportUnknownVariableType]
        ctx.messages.append(replace(request, run_id=ctx.run_id))
        return End(FinalResult(turn.said))

    def _go_on(self, request: ai.ModelRequest) -> None:
        if any(isinstance(part, ai.RetryFeedbackPart) for part in request.parts):
            self.turn.reject()
        self.turn.accept()
        self._record_results(request)
        self.turn.abandon_calls()

    def _record_results(self, message: ai.ModelMessage) -> None:
        for part in message.parts:
            if isinstance(part, ai.ToolReturnPart) and part.tool_call_id in self.turn.open_calls:
                self.turn.record(_result_of(part))

    async def after_run(
        self, ctx: RunContext[Any], *, result: AgentRunResult[Any]
    ) -> AgentRunResult[Any]:
        await self.turn.do(self._settle, result)
        return result

    def _settle(self, result: AgentRunResult[Any]) -> None:
        output = result.output
        self._record_results(result.all_messages()[-1])
        if isinstance(output, DeferredToolRequests):
            self.turn.pause([call.tool_call_id for call in output.approvals])
        else:
            self.turn.finish(output, is_data=not isinstance(output, str))


class PydanticAIDriver(Driver[AgentRunResult[Any]]):
    history_options = ("message_history", "conversation", "deferred_tool_results")

    def __init__(self, agent: AbstractAgent[Any, Any], options: dict[str, Any]) -> None:
        super().__init__(agent, options)
        # A capability may choose the model instead.
        named = options.get("model") or agent.model
        self._model = infer_model(named) if named else None
        # Shared by every start, so that a limit holds for the whole turn.
        self._usage = self.options.pop("usage", None) or RunUsage()

    @property
    def label(self) -> str:
        return self.agent.name or (self._model.model_name if self._model else "Tutor")

    def window(self) -> int | None:
        return self._model.context_window if self._model else None

    def is_guarded(self) -> bool:
        agent, found = self.agent, list[Any](self.options.get("capabilities") or ())
        agent.root_capability.apply(found.append)
        judges = any(
            getattr(each.__class__, hook, None) is not getattr(AbstractCapability, hook)
            for each in found
            if type(each).__name__ not in _BUNDLED
            for hook in _JUDGING_HOOKS
        )
        is_text = (self.options.get("output_type") or agent.output_type) is str
        # pydantic-ai has no public list of them. Without this one, assume that there are some.
        return judges or not is_text or bool(getattr(agent, "_output_validators", True))

    def text_in(self, event: Any) -> str:
        match event:
            case ai.PartStartEvent(part=ai.TextPart(content=piece)):
                return f"\n{piece}"
            case ai.PartDeltaEvent(delta=ai.TextPartDelta(content_delta=piece)):
                return piece
            case _:
                return ""

    async def summarise(self, request: str) -> Message | None:
        if self._model is None:
            return None
        response = await model_request(self._model, [ai.ModelRequest.user_text_prompt(request)])
        return _read(response, self._model)

    def history(self, turn: AgentTurn) -> JsonObject:
        return history(turn, self._model)

    async def start(
        self, turn: AgentTurn, history: JsonObject, on_event: OnEvent | None
    ) -> AgentRunResult[Any]:
        if turn.ended:
            turn.is_finished = True
            return AgentRunResult(turn.said)
        options = {"infer_name": False, **self.options, **history, "usage": self._usage}
        theirs: Any = self.options.get("instructions") or []
        is_list = isinstance(theirs, list | tuple)
        options["instructions"] = [*(theirs if is_list else [theirs]), *history["instructions"]]
        options["capabilities"] = [
            TutorLogCapability(turn),
            # With a history, pydantic-ai expects the agent's `system_prompt` to be in it.
            ReinjectSystemPrompt(),
            *(self.options.get("capabilities") or ()),
        ]
        if on_event:

            async def relay(_: RunContext[Any], events: AsyncIterable[Any]) -> None:
                async for event in events:
                    on_event(event)

            options["event_stream_handler"] = relay
        return await self.agent.run(**options)


def _changeable(message: ai.ModelMessage) -> ai.ModelMessage:
    """History processors change messages and their parts in place, and these are the cache's."""
    message = _twin(message)
    parts = message.parts = list(map(_twin, message.parts))
    for fields in [part.__dict__ for part in parts]:
        key = "args" if "args" in fields else "content"
        if type(fields.get(key)) in (list, dict):
            fields[key] = deepcopy(fields[key])
    return message


def _twin(item: Any) -> Any:
    """Several times as fast as `copy`."""
    twin = object.__new__(item.__class__)
    twin.__dict__ = item.__dict__.copy()
    return twin


def _unused(**arguments: Any) -> None: ...


def _writer_and_api(model: Model | None) -> tuple[NewWriter, str]:
    if model is None:
        return _ANY_MODEL, ""
    key = (getattr(model, "wrapped", model).__class__, model.system, model.model_name)
    if key not in _WRITERS:
        target = target_of(model)
        inner = partial(PydanticAIWriter, target=target)
        is_known = target.writer is not None
        _WRITERS[key] = (
            (partial(Keeping, inner=inner), target.api) if is_known else (_ANY_MODEL, "")
        )
    return _WRITERS[key]


def _read(response: ai.ModelResponse, model: Model) -> Message:
    (dumped,) = _MESSAGES.dump_python([response], mode="json")
    return spelled.read_reply(dumped, _writer_and_api(model)[1])


def _result_of(part: ai.ToolReturnPart, beside: Any = None) -> ToolResult:
    """`beside` is what a tool gave the model as a message of its own."""
    parts = [part, ai.UserPromptPart(beside)] if beside else [part]
    (dumped,) = _MESSAGES.dump_python([ai.ModelRequest(parts)], mode="json", fallback=str)
    return _FORMAT.read_result(dumped)

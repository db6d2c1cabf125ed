"""What follows one run of the OpenAI Agents SDK, and keeps the log up with it."""

from collections.abc import AsyncIterator, Iterable
from copy import copy
from dataclasses import replace
from functools import partial
from inspect import isawaitable
from typing import Any

from msgspec import json, structs

from ...domain.messages import Message
from ...domain.parts import ToolResult, text
from ...domain.values import JsonObject, as_object
from ..formats import openai, responses
from ..plain_json import plain
from .agents_reasons import FinishReasons
from .extras import needs_extra
from .turn import AgentTurn

with needs_extra("openai-agents"):
    import agents as sdk
    from agents.models.fake_id import FAKE_RESPONSES_ID
    from agents.result import RunResultBase
    from agents.tool import (
        default_tool_timeout_error_message,
        maybe_invoke_function_tool_failure_error_function,
        set_function_tool_failure_error_function,
    )
    from openai.types.responses import ResponseOutputItem
    from pydantic import TypeAdapter


_FORMAT = responses.Responses()
ORIGINAL = "_tutorlog_original"
_ALLOW = sdk.ToolGuardrailFunctionOutput.allow


class TurnEnded(Exception):
    """Only a function tool can end the SDK's run, and this step had none, or a handoff too."""


class TutorLogHooks(sdk.RunHooks[Any]):
    """Records and gates one run's steps. Run `attach(agent)` with them, and then `settle`."""

    def __init__(self, turn: AgentTurn, inner: sdk.RunHooks[Any] | None = None) -> None:
        self.turn = turn
        self.agent: Any = None
        self._inner = inner or sdk.RunHooks[Any]()
        self.on_agent_end, self.on_handoff = self._inner.on_agent_end, self._inner.on_handoff
        self.on_tool_start = self._inner.on_tool_start
        # The SDK's results have no error flag, so each way to fail is noted here.
        self._failed: set[str] = set()
        self._reasons = FinishReasons(sdk.OpenAIResponsesModel)

    def attach(self, agent: sdk.Agent[Any]) -> sdk.Agent[Any]:
        """A copy for this turn, with the problem tools. So are the agents that it hands off to."""
        agent = getattr(agent, ORIGINAL, agent)
        twin: Any = copy(agent)
        setattr(twin, ORIGINAL, agent)
        own = [
            sdk.FunctionTool(*described, self._gates_answer, strict_json_schema=False)
            for described in self.turn.tools
        ]

        async def all_tools(context: Any) -> list[Any]:
            tools = await type(agent).get_all_tools(twin, context)
            return [self._gated(t) if isinstance(t, sdk.FunctionTool) else t for t in tools] + own

        twin.get_all_tools = all_tools
        twin.model = self._reasons.model(agent.model)
        twin.handoffs = [self._followed(handoff) for handoff in agent.handoffs]
        twin.tool_use_behavior = partial(self._after_tools, agent.tool_use_behavior)
        twin.input_guardrails = [self._before_the_model(each) for each in agent.input_guardrails]
        twin.output_guardrails = [self._on_replies(each) for each in agent.output_guardrails]
        return twin

    def configured(self, config: sdk.RunConfig | None = None) -> sdk.RunConfig:
        config = copy(config) or sdk.RunConfig()
        config.model = self._reasons.model(config.model)
        config.model_provider = self._reasons.provider(config.model_provider)
        config.input_guardrails = [self._before_the_model(g) for g in config.input_guardrails or ()]
        config.output_guardrails = [self._on_replies(g) for g in config.output_guardrails or ()]
        if self.turn.slot_tools:
            execution = config.tool_execution or sdk.ToolExecutionConfig()
            config.tool_execution = replace(execution, max_function_tool_concurrency=1)
        return config

    async def settle(self, result: RunResultBase) -> None:
        def settle() -> None:
            items = (i for i in result.new_items if not isinstance(i, sdk.ToolApprovalItem))
            self._record_last(item.to_input_item() for item in items)
            if waiting := getattr(result, "interruptions", None):
                named = [call_id for item in waiting if (call_id := item.call_id) in calls]
                # An agent that runs as a tool asks about calls that the log does not have.
                self.turn.pause(named if len(named) == len(waiting) else list(calls))
            else:
                output = result.final_output
                self.turn.finish(output, is_data=not isinstance(output, str))

        calls = self.turn.open_calls
        await self.turn.do(settle)

    async def on_agent_start(self, context: Any, agent: Any) -> None:
        self.agent = agent
        await self._inner.on_agent_start(context, agent)

    async def on_llm_start(
        self, context: Any, agent: Any, system_prompt: str | None, input_items: list[Any]
    ) -> None:
        turn = self.turn
        if isinstance(agent.model, Replay):
            if agent.model.is_spent:
                await turn.do(self._go_on, input_items)
                raise TurnEnded
            return
        if turn.is_pending or turn.open_calls:
            await turn.do(self._go_on, input_items)
        # After a plain reply, the SDK asks again only if the model said that it would go on.
        if turn.ended and turn.first_call_id is not None:
            raise TurnEnded
        turn.asking()
        self._reasons.newest = None
        await self._inner.on_llm_start(context, agent, system_prompt, input_items)

    def _go_on(self, items: Iterable[Any]) -> None:
        self.turn.accept()
        self._record_last(items)
        self.turn.abandon_calls()

    async def on_llm_end(self, context: Any, agent: Any, response: sdk.ModelResponse) -> None:
        if isinstance(agent.model, Replay):
            return
        self._failed.clear()
        self.turn.replied(reply := reply_in(response, name_of(agent.model)), self._reasons.newest)
        await self._inner.on_llm_end(context, agent, response)
        if reply.calls:
            await self.turn.do(self.turn.accept, is_data=agent.output_type not in (None, str))

    async def on_tool_end(self, context: Any, agent: Any, tool: Any, result: object) -> None:
        call = getattr(context, "tool_call", None)
        if isinstance(tool, sdk.FunctionTool) and call and call.call_id in self.turn.open_calls:
            read = _result_in(sdk.ItemHelpers.tool_call_output_item(call, result))
            is_error = call.call_id in self._failed
            await self.turn.do(self.turn.record, structs.replace(read, is_error=is_error))
        await self._inner.on_tool_end(context, agent, tool, result)

    def _record_last(self, items: Iterable[Any]) -> None:
        """A function's result that `on_tool_end` never saw is a refusal of some kind."""
        # An earlier step may have used the same ids.
        first = self.turn.first_call_id or ""
        for item in reversed(list(items) if self.turn.open_calls else []):
            if _FORMAT.is_result(item):
                read, is_refusal = _result_in(item), item["type"] == "function_call_output"
                self.turn.record(structs.replace(read, is_error=read.is_error or is_refusal))
            elif item.get("role") == "user" or item.get("call_id") == first:
                return

    async def _gates_answer(self, context: Any, arguments: str) -> str:
        answer = self.turn.answer_to(context.tool_call_id)
        return answer.text if answer else ""

    def _gated(self, tool: sdk.FunctionTool) -> sdk.FunctionTool:
        turn, twin = self.turn, copy(tool)

        def gate(data: Any) -> sdk.ToolGuardrailFunctionOutput:
            answer = turn.answer_to(data.context.tool_call_id)
            return (
                sdk.ToolGuardrailFunctionOutput.reject_content(answer.text) if answer else _ALLOW()
            )

        async def needs_approval(context: Any, arguments: Any, call_id: str) -> bool:
            if call_id not in turn.open_calls or turn.is_resuming:
                return False
            asks = tool.needs_approval
            return await _awaited(asks(context, arguments, call_id) if callable(asks) else asks)

        async def failed(context: Any, error: Exception) -> Any:
            self._failed.add(context.tool_call_id)
            return await maybe_invoke_function_tool_failure_error_function(
                function_tool=tool, context=context, error=error
            )

        def timed_out(context: Any, error: Any) -> Any:
            self._failed.add(context.tool_call_id)
            if tool.timeout_error_function:
                return tool.timeout_error_function(context, error)
            seconds = error.timeout_seconds
            return default_tool_timeout_error_message(tool_name=tool.name, timeout_seconds=seconds)

        async def judged(guardrail: Any, data: Any) -> Any:
            verdict = await guardrail.run(data)
            if verdict.behavior["type"] != "allow":
                self._failed.add(data.context.tool_call_id)
            return verdict

        set_function_tool_failure_error_function(twin, failed)
        twin.timeout_error_function = timed_out
        twin.needs_approval = needs_approval if tool.needs_approval else False
        twin.tool_input_guardrails = [
            sdk.ToolInputGuardrail(gate, "tutorlog"),
            *(tool.tool_input_guardrails or ()),
        ]
        twin.tool_output_guardrails = [
            sdk.ToolOutputGuardrail(partial(judged, each), each.get_name())
            for each in tool.tool_output_guardrails or ()
        ]
        return twin

    def _followed(self, given: Any) -> sdk.Handoff[Any, Any]:
        handoff: Any = copy(given) if hasattr(given, "on_invoke_handoff") else sdk.handoff(given)
        invoke, turn = handoff.on_invoke_handoff, self.turn

        async def hand_off(context: Any, arguments: str) -> sdk.Agent[Any]:
            target = await invoke(context, arguments)
            # Here, since the handoff's input filter may hide its result from every hook.
            named = [key for key, call in turn.open_calls.items() if call.name == handoff.tool_name]
            said: Any = [text(handoff.get_transfer_message(target))]
            await turn.do(turn.record_all, [ToolResult(k, "", said, False, {}) for k in named[:1]])
            return self.attach(target)

        handoff.on_invoke_handoff = hand_off
        return handoff

    async def _after_tools(
        self, behavior: Any, context: Any, results: list[sdk.FunctionToolResult]
    ) -> sdk.ToolsToFinalOutputResult:
        turn = self.turn
        if turn.open_calls:
            await turn.do(self._record_last, [r.run_item.raw_item for r in results if r.run_item])
        if turn.ended:
            return sdk.ToolsToFinalOutputResult(True, turn.said)
        # The gate's answers are the model's to read, so they end no run.
        own = [name for name, _, _ in turn.tools]
        theirs = [result for result in results if result.tool.name not in own]
        if theirs and callable(behavior):
            return await _awaited(behavior(context, theirs))
        stops_at = as_object(behavior).get("stop_at_tool_names", ())
        for result in theirs:
            names = {result.tool.name, result.tool.qualified_name}
            if behavior == "stop_on_first_tool" or not names.isdisjoint(stops_at):
                return sdk.ToolsToFinalOutputResult(True, result.output)
        return sdk.ToolsToFinalOutputResult(False)

    def _before_the_model(self, guardrail: Any) -> Any:
        """Beside the model, it could trip after a pose. It judges the newest input alone."""

        async def judge(context: Any, agent: Any, items: Any) -> Any:
            if self.turn.is_resuming or self.turn.ended:
                return sdk.GuardrailFunctionOutput(None, False)
            newest = next(item for item in reversed(items) if item.get("role") == "user")
            given = newest["content"] if isinstance(newest["content"], str) else [newest]
            verdict = await _awaited(guardrail.guardrail_function(context, agent, given))
            if verdict.tripwire_triggered:
                await self.turn.do(self.turn.reject_input)
            return verdict

        name = guardrail.get_name()
        return replace(guardrail, guardrail_function=judge, name=name, run_in_parallel=False)

    def _on_replies(self, guardrail: Any) -> Any:
        """A run that the log has ended has no final output to judge."""

        async def judge(context: Any, agent: Any, output: Any) -> Any:
            if self.turn.ended and not self.turn.is_pending:
                return sdk.GuardrailFunctionOutput(None, False)
            return await _awaited(guardrail.guardrail_function(context, agent, output))

        return replace(guardrail, guardrail_function=judge, name=guardrail.get_name())


class Replay(sdk.Model):
    """Gives a reply that is already on the log, so that the SDK acts on it."""

    def __init__(self, items: list[JsonObject]) -> None:
        self._items = items
        self.is_spent = False

    async def get_response(self, *args: Any, **kwargs: Any) -> sdk.ModelResponse:
        self.is_spent = True
        output = TypeAdapter(list[ResponseOutputItem]).validate_python(self._items)
        return sdk.ModelResponse(output, sdk.Usage(), None)

    def stream_response(self, *args: Any, **kwargs: Any) -> AsyncIterator[Any]:
        raise NotImplementedError


async def _awaited(value: Any) -> Any:
    return await value if isawaitable(value) else value


def name_of(model: Any) -> str:
    name = getattr(model, "model", model)
    return name if isinstance(name, str) else ""


def reply_in(response: sdk.ModelResponse, model: str) -> Message:
    items = plain(response.output, "reply", exclude_none=True)
    used = response.usage
    usage = {
        "input_tokens": used.input_tokens,
        "output_tokens": used.output_tokens,
        "input_tokens_details": {"cached_tokens": used.input_tokens_details.cached_tokens},
    }
    given = {"output": items, "id": response.response_id, "model": model, "usage": usage}
    reply = _FORMAT.read_reply(given)
    # Such a reply came by Chat Completions, whose text can hold thinking.
    is_converted = any(item.get("id") == FAKE_RESPONSES_ID for item in items)
    return reply.with_own(api=openai.API) if is_converted else reply


def _result_in(item: Any) -> ToolResult:
    return _FORMAT.read_result(json.decode(json.encode(item)))

"""An agent of the OpenAI Agents SDK on the log."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from ...domain.errors import InvalidInput
from ...domain.messages import Message
from ...domain.values import JsonObject
from ..api.arguments import InputLike
from ..api.async_log import AsyncTutorLog
from ..api.log import TutorLog
from ..formats.converted import Keeping
from ..formats.responses import Responses, ResponsesWriter
from .agents_hooks import ORIGINAL, Replay, TurnEnded, TutorLogHooks, name_of, reply_in
from .extras import needs_extra
from .running import Driver, OnEvent, Streamed, run_with, run_with_sync
from .turn import AgentTurn

with needs_extra("openai-agents"):
    import agents as sdk
    from agents.models.fake_id import FAKE_RESPONSES_ID
    from agents.result import RunResultBase
    from agents.sandbox.capabilities.compaction import CompactionModelInfo

__all__ = ["TutorLogHooks", "history", "run", "run_stream", "run_sync"]

_WRITER = partial(Keeping, inner=ResponsesWriter)


async def run(
    log: AsyncTutorLog,
    chat: str,
    agent: sdk.Agent[Any],
    learner_input: InputLike,
    **options: Any,
) -> RunResultBase:
    """One turn. Options that `agent_turn` does not take go to `Runner.run`."""
    return await run_with(AgentsDriver(agent, options), log, chat, learner_input)


def run_stream(
    log: AsyncTutorLog,
    chat: str,
    agent: sdk.Agent[Any],
    learner_input: InputLike,
    **options: Any,
) -> Streamed[RunResultBase]:
    return Streamed(AgentsDriver(agent, options), log, chat, learner_input)


def run_sync(
    log: TutorLog,
    chat: str,
    agent: sdk.Agent[Any],
    learner_input: InputLike,
    *,
    on_event: OnEvent | None = None,
    **options: Any,
) -> RunResultBase:
    """With `on_event` it streams, and calls that in the caller's thread."""
    return run_with_sync(AgentsDriver(agent, options), log, chat, learner_input, on_event)


def history(turn: AgentTurn) -> list[Any]:
    """The `input` of `Runner.run`. It blocks."""
    request = turn.transcript(_WRITER)
    system = [{"role": "system", "content": words} for words in request["system"]]
    return [*system, *map(_as_output, request["messages"])]


def _as_output(item: JsonObject) -> JsonObject:
    """A copy. For Chat Completions, the SDK joins text with its calls only in this spelling."""
    if item.get("role") != "assistant" or "type" in item:
        return dict(item)
    block = {"type": "output_text", "text": item["content"], "annotations": list[Any]()}
    made = {"type": "message", "id": FAKE_RESPONSES_ID, "status": "completed", "content": [block]}
    return item | made


class AgentsDriver(Driver[RunResultBase]):
    history_options = (
        "session",
        "conversation_id",
        "previous_response_id",
        "auto_previous_response_id",
    )

    def __init__(self, agent: sdk.Agent[Any], options: dict[str, Any]) -> None:
        super().__init__(getattr(agent, ORIGINAL, agent), options)
        config: Any = self.options.pop("run_config", None) or {}
        self._config: Any = config if isinstance(config, sdk.RunConfig) else sdk.RunConfig(**config)
        self._hooks = self.options.pop("hooks", None)

    @property
    def label(self) -> str:
        return self.agent.name

    def window(self) -> int | None:
        name = name_of(self._config.model or self.agent.model) or sdk.get_default_model()
        known = CompactionModelInfo.maybe_for_model(name)
        return known.context_window if known else None

    def is_guarded(self) -> bool:
        agent = self.agent
        is_text = agent.output_type in (None, str)
        return bool(agent.output_guardrails or self._config.output_guardrails) or not is_text

    def text_in(self, event: Any) -> str:
        if event.type == "agent_updated_stream_event":
            self.agent = event.new_agent
        data = event.data if event.type == "raw_response_event" else None
        return data.delta if data and data.type == "response.output_text.delta" else ""

    async def summarise(self, request: str) -> Message:
        writer = sdk.Agent("Summary", model=self.agent.model)
        config = replace(self._config, input_guardrails=None, output_guardrails=None)
        result = await sdk.Runner.run(writer, request, run_config=config)
        return reply_in(result.raw_responses[-1], name_of(config.model or writer.model))

    def history(self, turn: AgentTurn) -> list[Any]:
        return history(turn)

    async def start(
        self, turn: AgentTurn, history: list[Any], on_event: OnEvent | None
    ) -> RunResultBase | None:
        hooks = TutorLogHooks(turn, self._hooks)
        options = {**self.options, "hooks": hooks, "run_config": hooks.configured(self._config)}
        result = None
        try:
            with suppress(TurnEnded):
                if turn.is_resuming:
                    result = await self._resume(hooks, history, options)
                elif not turn.ended:
                    result = await _run(hooks.attach(self.agent), history, options, on_event)
        finally:
            # After a handoff, a new start goes on with the agent that was asked last.
            self.agent = getattr(hooks.agent, ORIGINAL, self.agent)
        if result is None and turn.ended:
            result = await self._said(turn)
        if result is not None:
            await hooks.settle(result)
        return result

    async def _resume(
        self, hooks: TutorLogHooks, items: list[Any], options: JsonObject
    ) -> RunResultBase:
        """Replay the approved calls to the agent that has their tools."""
        waiting = hooks.turn.open_calls
        theirs = [item for item in items if item.get("call_id") in waiting]
        calls = [item for item in theirs if not Responses().is_result(item)]
        if any(call["type"] != "function_call" for call in calls) or len(calls) < len(waiting):
            raise InvalidInput("invalid approvals: only a function tool's call can be resumed")
        names = {call["name"] for call in calls}
        owners = (
            agent
            for agent in _reachable(self.agent, set())
            if names <= {getattr(each, "name", None) for each in agent.tools}
        )
        agent = hooks.attach(next(owners, self.agent))
        agent.model, options["run_config"].model = Replay(calls), None
        earlier = [item for item in items if item.get("call_id") not in waiting]
        return await sdk.Runner.run(agent, earlier, **options)

    async def _said(self, turn: AgentTurn) -> RunResultBase:
        """The SDK's own result, for a turn that ended where the SDK cannot."""
        model = Replay([_as_output({"role": "assistant", "content": turn.said})])
        agent = sdk.Agent(self.agent.name, model=model)
        setattr(agent, ORIGINAL, self.agent)
        return await sdk.Runner.run(agent, "", run_config=sdk.RunConfig(tracing_disabled=True))


async def _run(
    agent: sdk.Agent[Any], items: list[Any], options: JsonObject, on_event: OnEvent | None
) -> RunResultBase:
    if on_event is None:
        return await sdk.Runner.run(agent, items, **options)
    result = sdk.Runner.run_streamed(agent, items, **options)
    try:
        async for event in result.stream_events():
            on_event(event)
    except BaseException:
        result.cancel()
        raise
    return result


def _reachable(agent: Any, seen: set[int]) -> Iterator[Any]:
    if hasattr(agent, "handoffs") and id(agent) not in seen:
        seen.add(id(agent))
        yield agent
        for handoff in agent.handoffs:
            target = getattr(handoff, "_agent_ref", None)
            yield from _reachable(target() if target else handoff, seen)

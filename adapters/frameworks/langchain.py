"""A LangChain agent, as `create_agent` builds it, on the log."""

import asyncio
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import Future, wait
from contextlib import contextmanager
from contextvars import ContextVar
from copy import copy
from functools import partial
from typing import Any
from uuid import uuid4

from pydantic_core import to_jsonable_python

from ...domain.errors import InvalidInput
from ...domain.messages import Message
from ...domain.parts import ToolResult
from ...domain.values import JsonObject, as_list, as_object
from ...projections.transcript.writing import copied
from ..api.arguments import InputLike
from ..api.async_log import AsyncTutorLog
from ..api.log import TutorLog
from ..formats import langchain as spelled
from ..formats.converted import Keeping, converted
from ..formats.openai import OpenAI
from .extras import needs_extra
from .running import Driver, OnEvent, Streamed, agent_turn_sync, play_sync, run_with
from .turn import AgentTurn

with needs_extra("langchain"):
    from langchain.agents.middleware import AgentMiddleware, hook_config
    from langchain_core.messages import (
        AIMessage,
        BaseMessage,
        RemoveMessage,
        SystemMessage,
        ToolMessage,
        messages_from_dict,
    )
    from langgraph.checkpoint.memory import InMemorySaver
    from langgraph.graph.message import REMOVE_ALL_MESSAGES  # pyright: ignore[reportMissingTypeStubs]
    from langgraph.types import Command

__all__ = ["TutorLogMiddleware", "following", "history", "run", "run_stream", "run_sync"]

_FORMAT = spelled.LangChain()
_WRITER = partial(Keeping, inner=spelled.LangChainWriter)
_INTERRUPTS = "__interrupt__"
# A call that has not come to this middleware by then was answered by one outside it.
_SECONDS_TO_ARRIVE = 5


async def run(
    log: AsyncTutorLog, chat: str, agent: Any, learner_input: InputLike, **options: Any
) -> JsonObject:
    """One turn. `state` joins the agent's input, and other options go to `agent.ainvoke`."""
    return await run_with(LangChainDriver(agent, options), log, chat, learner_input)


def run_stream(
    log: AsyncTutorLog, chat: str, agent: Any, learner_input: InputLike, **options: Any
) -> Streamed[JsonObject]:
    """Each event is `(mode, data)`, for each `stream_mode`: by default `messages`."""
    return Streamed(LangChainDriver(agent, options), log, chat, learner_input)


def run_sync(
    log: TutorLog,
    chat: str,
    agent: Any,
    learner_input: InputLike,
    *,
    on_event: OnEvent | None = None,
    **options: Any,
) -> JsonObject:
    """Through the agent's synchronous hooks. With `on_event` it streams."""
    driver = LangChainDriver(agent, options)
    with agent_turn_sync(log, chat, learner_input, **driver.own_options) as turn:
        turn.fit_window(driver.window())
        return play_sync(turn, partial(driver.start_sync, turn, on_event), driver.summarise_sync)


def history(turn: AgentTurn) -> list[BaseMessage]:
    """The agent's input `messages`, which replace any that a checkpointer has. It blocks."""
    request = turn.transcript(_WRITER)
    messages = list(map(_changeable, converted(request["messages"], _message_of)))
    if turn.is_resuming:
        # The transcript has a stand-in for each result that is still to come.
        messages = [m for m in messages if getattr(m, "tool_call_id", None) not in turn.open_calls]
    return [RemoveMessage(REMOVE_ALL_MESSAGES), *map(SystemMessage, request["system"]), *messages]


class Follower:
    """Keeps the log up with the agent's state, where other middleware has had its say."""

    def __init__(self, turn: AgentTurn) -> None:
        self.turn = turn
        self._has_replied = False
        # For each call that moves the slot: that it has come to be run, and that it is over.
        self._order: dict[str, tuple[Future[None], Future[None]]] = {}
        self._line_up()

    def replied(self, response: Any) -> None:
        self._has_replied = True
        reply, results = _newest_step(response.result)
        # LangChain gives its objection to a structured output the status of a success.
        for result in results if response.structured_response is None else ():
            result.status = "error"
        if reply is not None:
            about = reply.response_metadata
            self.turn.replied(_read(reply), about.get("stop_reason") or about.get("finish_reason"))

    def catch_up(self, messages: Sequence[BaseMessage]) -> None:
        """Record the newest reply if it has calls, and the results that follow it."""
        turn = self.turn
        with turn.lock:
            reply, results = _newest_step(messages)
            if reply and not set(turn.pending_calls).isdisjoint(_call_ids(reply)):
                turn.replied(_read(reply))
                turn.accept()
                self._line_up()
            turn.record_all([_result_of(m) for m in results if m.tool_call_id in turn.open_calls])

    def _line_up(self) -> None:
        moving = (key for key, c in self.turn.open_calls.items() if c.name in self.turn.slot_tools)
        self._order = {call_id: (Future(), Future()) for call_id in moving}

    def go_on(self, messages: Sequence[BaseMessage]) -> JsonObject | None:
        turn = self.turn
        if turn.is_resuming and not self._has_replied:
            self._has_replied = True
            return {"jump_to": "tools"}
        self.catch_up(messages)
        # To ask again after a reply that was not acted on is to reject it.
        turn.reject()
        turn.abandon_calls()
        return {"jump_to": "end"} if turn.ended else None

    @property
    def is_idle(self) -> bool:
        turn = self.turn
        return not (turn.is_pending or turn.held.state.open_calls)

    def ahead_of(self, call_id: str) -> list[tuple[Future[None], Future[None]]]:
        ids = list(self._order)
        earlier = ids[: ids.index(call_id)] if call_id in ids else []
        return [self._order[each] for each in earlier if each in self.turn.open_calls]

    @contextmanager
    def running(self, call_id: str) -> Generator[None]:
        """An agent inside the tool has a history of its own."""
        arrived, over = self._order.get(call_id) or (Future[None](), Future[None]())
        token = _FOLLOWER.set(None)
        if not arrived.done():
            arrived.set_result(None)
        try:
            yield
        finally:
            _FOLLOWER.reset(token)
            if not over.done():
                over.set_result(None)

    def answer(self, call: JsonObject) -> ToolMessage | None:
        if (answer := self.turn.answer_to(call["id"] or "")) is None:
            return None
        status = "error" if answer.is_error else "success"
        return ToolMessage(answer.text, tool_call_id=call["id"], name=call["name"], status=status)

    def record(self, returned: Any) -> None:
        update: Any = returned.update if isinstance(returned, Command) else {"messages": [returned]}
        given = as_list(as_object(update).get("messages"))
        self.turn.record_all([_result_of(m) for m in given if isinstance(m, ToolMessage)])

    def settle(self, state: JsonObject) -> None:
        """With the state that the agent's run gave."""
        turn, messages = self.turn, state["messages"]
        self.catch_up(messages)
        reply, results = _newest_step(messages)
        if interrupts := state.get(_INTERRUPTS):
            asked = [call for each in interrupts for call in _asked_about(each.value, turn)]
            turn.reject()
            turn.pause(asked or list(turn.open_calls))
        elif reply and reply.invalid_tool_calls and not reply.tool_calls and not turn.ended:
            # LangChain stops at a call that it cannot parse, and the model can do better.
            turn.abandon_calls()
        elif state.get("structured_response") is not None:
            turn.finish(is_data=True)
        else:
            last = messages[-1]
            is_said = last is reply or (results and last is results[-1])
            if turn.pending_calls:
                turn.reject()
            turn.finish(str(last.text) if is_said else "")


_FOLLOWER: ContextVar[Follower | None] = ContextVar("tutorlog_follower", default=None)


@contextmanager
def following(turn: AgentTurn) -> Generator[Follower]:
    """Inside, `TutorLogMiddleware` writes to this turn. Give the run's state to `settle`."""
    token = _FOLLOWER.set(follower := Follower(turn))
    try:
        yield follower
    finally:
        _FOLLOWER.reset(token)


class TutorLogMiddleware(AgentMiddleware[Any, Any]):
    """List it first, so that it sees what all the others did. Outside a turn it does nothing."""

    @hook_config(can_jump_to=["tools", "end"])
    def before_model(self, state: Any, runtime: Any) -> JsonObject | None:
        follower = _FOLLOWER.get()
        return follower.go_on(state["messages"]) if follower else None

    @hook_config(can_jump_to=["tools", "end"])
    async def abefore_model(self, state: Any, runtime: Any) -> JsonObject | None:
        if (follower := _FOLLOWER.get()) is None:
            return None
        if follower.is_idle:
            return {"jump_to": "end"} if follower.turn.ended else None
        return await follower.turn.do(follower.go_on, state["messages"])

    def wrap_model_call(self, request: Any, handler: Any) -> Any:
        if (follower := _FOLLOWER.get()) is None:
            return handler(request)
        follower.replied(response := handler(_asking(follower.turn, request)))
        return response

    async def awrap_model_call(self, request: Any, handler: Any) -> Any:
        if (follower := _FOLLOWER.get()) is None:
            return await handler(request)
        follower.replied(response := await handler(_asking(follower.turn, request)))
        return response

    def wrap_tool_call(self, request: Any, handler: Any) -> Any:
        if (follower := _FOLLOWER.get()) is None:
            return handler(request)
        call = request.tool_call
        follower.catch_up(request.state["messages"])
        with follower.running(call["id"]):
            _wait_for(follower.ahead_of(call["id"]))
            follower.record(returned := follower.answer(call) or handler(request))
            return returned

    async def awrap_tool_call(self, request: Any, handler: Any) -> Any:
        if (follower := _FOLLOWER.get()) is None:
            return await handler(request)
        call, turn = request.tool_call, follower.turn
        await turn.do(follower.catch_up, request.state["messages"])
        with follower.running(call["id"]):
            if ahead := follower.ahead_of(call["id"]):
                await asyncio.to_thread(_wait_for, ahead)
            returned = follower.answer(call) or await handler(request)
            if turn.open_calls:
                await turn.do(follower.record, returned)
            return returned


class LangChainDriver(Driver[JsonObject]):
    def __init__(self, agent: Any, options: dict[str, Any]) -> None:
        super().__init__(agent, options)
        self._nodes: list[str] = list(getattr(agent, "nodes", ()))
        if not any(name.endswith("TutorLogMiddleware.before_model") for name in self._nodes):
            raise InvalidInput(
                "build the agent with create_agent(middleware=[TutorLogMiddleware()])"
            )
        self._state: JsonObject = self.options.pop("state", None) or {}
        if "messages" in self._state:
            raise InvalidInput("invalid state: the log is the agent's only history")
        modes = self.options.pop("stream_mode", "messages")
        self._modes = [modes] if isinstance(modes, str) else list(modes)
        # A compiled agent tells of its model and its middleware nowhere else.
        node = agent.nodes["model"].bound.afunc
        self._built_with = {
            name: cell.cell_contents
            for name, cell in zip(node.__code__.co_freevars, node.__closure__, strict=True)
        }
        self._model = self._built_with["model"]

    @property
    def label(self) -> str:
        named = getattr(self._model, "model_name", None) or getattr(self._model, "model", None)
        return named if isinstance(named, str) else self.agent.name

    def window(self) -> int | None:
        return as_object(getattr(self._model, "profile", None)).get("max_input_tokens")

    def is_guarded(self) -> bool:
        wraps_alone = self._built_with["awrap_model_call_handler"].__name__ == "normalized_single"
        judges = any(name.endswith((".after_model", ".after_agent")) for name in self._nodes)
        return judges or not wraps_alone or self._built_with["initial_response_format"] is not None

    def text_in(self, event: Any) -> str:
        if event[0] != "messages":
            return ""
        message, about = event[1]
        is_reply = isinstance(message, AIMessage) and about["langgraph_node"] == "model"
        # An agent inside a tool has a longer path.
        return str(message.text) if is_reply and "|" not in about["langgraph_checkpoint_ns"] else ""

    async def summarise(self, request: str) -> Message:
        return _read(await self._model.ainvoke(request))

    def summarise_sync(self, request: str) -> Message:
        return _read(self._model.invoke(request))

    def history(self, turn: AgentTurn) -> list[BaseMessage]:
        return history(turn)

    async def start(self, turn: AgentTurn, history: Any, on_event: OnEvent | None) -> JsonObject:
        state: JsonObject = {}
        with following(turn) as follower:
            for agent, given, options in self._runs(turn, history, state, on_event):
                async for event in agent.astream(given, **options):
                    self._note(event, state, on_event)
        await turn.do(follower.settle, state)
        return state

    def start_sync(self, turn: AgentTurn, on_event: OnEvent | None) -> JsonObject:
        state: JsonObject = {}
        with following(turn) as follower:
            for agent, given, options in self._runs(turn, history(turn), state, on_event):
                for event in agent.stream(given, **options):
                    self._note(event, state, on_event)
        follower.settle(state)
        return state

    def _runs(
        self, turn: AgentTurn, messages: Any, state: JsonObject, on_event: OnEvent | None
    ) -> Iterator[tuple[Any, Any, JsonObject]]:
        """The run, and then the answers to any approved call that asks again as it starts."""
        agent, options = self.agent, dict(self.options)
        if turn.is_resuming and not agent.checkpointer:
            agent = agent.copy({"checkpointer": InMemorySaver()})
        if agent.checkpointer:
            config: JsonObject = options.get("config") or {}
            thread = {"thread_id": turn.chat, **config.get("configurable", {})}
            options["config"] = {**config, "configurable": thread}
        options["stream_mode"] = list({"values", *(self._modes if on_event else ())})
        yield agent, {**self._state, "messages": messages}, options
        while turn.is_resuming and (interrupts := state.pop(_INTERRUPTS, None)):
            yield agent, Command(resume={i.id: _approval_of(i.value) for i in interrupts}), options

    def _note(self, event: Any, state: JsonObject, on_event: OnEvent | None) -> None:
        *path, mode, data = event
        if mode == "values" and not any(path):
            waiting = [*state.get(_INTERRUPTS, ()), *data.get(_INTERRUPTS, ())]
            state.update(data, **({_INTERRUPTS: waiting} if waiting else {}))
        if on_event and mode in self._modes:
            on_event(event)


def _asking(turn: AgentTurn, request: Any) -> Any:
    turn.asking()
    return request.override(tools=[*request.tools, *OpenAI().tools(turn.tools)])


def _wait_for(ahead: list[tuple[Future[None], Future[None]]]) -> None:
    for arrived, over in ahead:
        if wait([arrived], _SECONDS_TO_ARRIVE).done:
            over.result()


def _asked_about(value: Any, turn: AgentTurn) -> list[str]:
    asked = as_object(value)
    if "tool_call_id" in asked:
        return [asked["tool_call_id"]]
    names = {as_object(action).get("name") for action in as_list(asked.get("action_requests"))}
    return [call_id for call_id, call in turn.open_calls.items() if call.name in names]


def _approval_of(value: Any) -> Any:
    """What `HumanInTheLoopMiddleware` takes. A tool's own `interrupt` gets true."""
    asked, approve = as_object(value), {"type": "approve"}
    if "action_requests" in asked:
        return {"decisions": [approve] * len(asked["action_requests"])}
    return approve if asked.get("type") == "tool_approval" else True


def _newest_step(messages: Sequence[BaseMessage]) -> tuple[AIMessage | None, list[ToolMessage]]:
    results: list[ToolMessage] = []
    for message in reversed(messages):
        if isinstance(message, AIMessage):
            return message, results[::-1]
        if isinstance(message, ToolMessage):
            results.append(message)
    return None, []


def _call_ids(reply: AIMessage) -> list[str]:
    return [call["id"] or "" for call in (*reply.tool_calls, *reply.invalid_tool_calls)]


def _message_of(written: JsonObject) -> BaseMessage:
    (message,) = messages_from_dict([written])
    # Else LangGraph would make one for each message in each turn.
    message.id = message.id or str(uuid4())
    return message


def _changeable(message: BaseMessage) -> BaseMessage:
    """Middleware changes messages, their blocks and calls in place, and these are the cache's."""
    twin = copy(message)
    fields = vars(twin)
    for key in fields.keys() & ("content", "tool_calls", "additional_kwargs"):
        fields[key] = copied(fields[key])
    return twin


def _dumped(message: BaseMessage) -> JsonObject:
    return to_jsonable_python(message.model_dump(), fallback=str, bytes_mode="base64")


def _read(reply: AIMessage) -> Message:
    return _FORMAT.read_reply(_dumped(reply))


def _result_of(message: ToolMessage) -> ToolResult:
    return _FORMAT.read_result(_dumped(message))

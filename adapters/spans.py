"""OpenTelemetry spans for commands, turns and steps. They hold ids and counts, never text."""

import sys
import time
from collections.abc import Callable, Generator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import wraps
from typing import TYPE_CHECKING, Any, ParamSpec, TypeVar

from ..projections.summary import ChatState

if TYPE_CHECKING:
    from opentelemetry.context import Context
    from opentelemetry.trace import Span, Tracer

P = ParamSpec("P")
R = TypeVar("R")


@dataclass(slots=True)
class _OpenTurn:
    span: "Span"
    context: "Context"
    # When its last command ended, and so the wait for the model began.
    idle_since: int
    steps: int = 0


# By turn id and not by context, since a turn's commands run in any thread or task.
_TURNS: dict[str, _OpenTurn] = {}


def _tracer() -> "Tracer | None":
    # A host that has set a provider has imported the API, which is slow to load.
    if "opentelemetry.trace" not in sys.modules:
        return None
    from opentelemetry import trace

    provider = trace.get_tracer_provider()
    is_off = type(provider) in (trace.ProxyTracerProvider, trace.NoOpTracerProvider)
    return None if is_off else provider.get_tracer("tutorlog")


def traced(command: Callable[P, R]) -> Callable[P, R]:
    """For a method of the log."""
    name = command.__name__

    @wraps(command)
    def call(*args: P.args, **kwargs: P.kwargs) -> R:
        if (tracer := _tracer()) is None:
            return command(*args, **kwargs)
        turn = _TURNS.get(str(kwargs.get("turn_id")))
        parent = turn and turn.context
        with ExitStack() as stack:
            spans: list[Span] = []
            if turn and name == "record_step":
                turn.steps += 1
                spans.append(stack.enter_context(_span(tracer, "step", parent, turn.idle_since)))
                spans[0].set_attribute("tutorlog.step", turn.steps)
                parent = None
            spans.append(stack.enter_context(_span(tracer, name, parent)))
            chat = args[1] if len(args) > 1 else kwargs.get("chat")
            if isinstance(chat, str) and name != "import_record":
                spans[-1].set_attribute("tutorlog.chat_id", chat)
            try:
                answer = command(*args, **kwargs)
            finally:
                if turn:
                    turn.idle_since = time.time_ns()
            state = getattr(answer, "state", answer)
            if isinstance(state, ChatState):
                for span in spans:
                    span.set_attributes(_attributes(state))
            return answer

    return call


def begin_turn(turn_id: str) -> None:
    if tracer := _tracer():
        from opentelemetry.trace import set_span_in_context

        span = tracer.start_span("tutorlog.turn")
        _TURNS[turn_id] = _OpenTurn(span, set_span_in_context(span), time.time_ns())


def end_turn(turn_id: str, state: ChatState, error_type: object) -> None:
    if turn := _TURNS.pop(turn_id, None):
        turn.span.set_attributes({**_attributes(state), "tutorlog.steps": turn.steps})
        if isinstance(error_type, type):
            _fail(turn.span, error_type)
        turn.span.end()


@contextmanager
def _span(
    tracer: "Tracer", name: str, parent: "Context | None", start_time: int | None = None
) -> Generator["Span"]:
    # An exception's message can quote what a learner or a model wrote.
    with tracer.start_as_current_span(
        f"tutorlog.{name}",
        parent,
        start_time=start_time,
        record_exception=False,
        set_status_on_exception=False,
    ) as span:
        try:
            yield span
        except Exception as error:
            _fail(span, type(error))
            raise


def _fail(span: "Span", error_type: type) -> None:
    from opentelemetry.trace import StatusCode

    span.set_attribute("error.type", error_type.__name__)
    span.set_status(StatusCode.ERROR)


def _attributes(state: ChatState) -> dict[str, Any]:
    return {
        "tutorlog.chat_id": state.id,
        **({"tutorlog.tenant": state.tenant} if state.tenant else {}),
        "tutorlog.version": state.version,
        "tutorlog.messages": state.message_count,
        "tutorlog.open_calls": len(state.open_calls),
        **{f"tutorlog.calls.{status}": count for status, count in state.calls},
    }

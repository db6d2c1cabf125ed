"""One turn of a host's agent: all that is written to the log, whatever the framework.

The framework gets the transcript once and then runs its own loop, which the log follows. Where the
two would part, after a cut or an approval, the framework is started again from the log.
"""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial, wraps
from threading import RLock
from typing import Any, Concatenate, NamedTuple, ParamSpec, TypeAlias, TypeVar

from msgspec import to_builtins
from msgspec.structs import asdict

from ...domain import wording
from ...domain.errors import InvalidInput, Refused, TurnLost, TutorLogError
from ...domain.messages import ASSISTANT, PAUSED, Message
from ...domain.parts import Text, ToolResult, text
from ...domain.values import JsonObject
from ...projections.hidden_text import WITHHELD, shown_text
from ...projections.learner_view import SAID_BEFORE
from ...projections.summary import CallRef, ChatState
from ...projections.transcript.plan import Limits
from ...projections.transcript.remedies import budget_for
from ...projections.transcript.tools import tool_schemas
from ...projections.transcript.view import TranscriptView
from ...projections.transcript.writing import NewWriter
from ..api.answers import Step
from ..api.async_log import AsyncTutorLog
from ..api.cancellation import uninterrupted
from ..api.turn import Turn
from ..formats.habits import with_thinking_apart
from ..formats.refusals import refusal_in
from ..formats.registry import needs_filter
from ..tutor.failures import Failure, TutorFailed
from ..tutor.repeats import Repeats
from ..tutor.silence import follows_a_verdict, is_silent

P = ParamSpec("P")
R = TypeVar("R")

# By call id: true approves, false denies, and a text denies with that reason.
Approvals: TypeAlias = Mapping[str, bool | str]

# For the framework alone: the turn ends there, and the log gets the learner's answer instead.
_ASKED = "The learner has been asked."


class Answer(NamedTuple):
    """What the framework is to take as a call's result, in place of running its tool."""

    text: str
    is_error: bool


class Audience:
    """Whoever follows a turn. It is called from any thread."""

    # The text of the reply under way that a learner has been sent.
    heard = ""

    def asking(self, *, was_refused: bool) -> None:
        """The model is about to be asked. After a refused call, it may say the same again."""

    def recorded(self, reply: Message, shown: str) -> None:
        """A reply is on the log, with that much of it for the learner."""

    def moved(self, state: ChatState) -> None:
        """A result is on the log."""


def _alone(
    method: Callable[Concatenate["AgentTurn", P], R],
) -> Callable[Concatenate["AgentTurn", P], R]:
    @wraps(method)
    def call(self: "AgentTurn", *args: P.args, **kwargs: P.kwargs) -> R:
        with self.lock:
            return method(self, *args, **kwargs)

    return call


class AgentTurn:
    """Its methods block, so async code calls them through `do`. Calls go by the framework's ids."""

    def __init__(
        self,
        log: AsyncTutorLog,
        turn: Turn,
        limits: Limits,
        audience: Audience | None = None,
    ) -> None:
        self.log, self.held, self.chat, self.limits = log, turn, turn.chat, limits
        self.audience = audience or Audience()
        # Tools run in parallel, and in threads.
        self.lock = RLock()
        problems = log.sync.tool_roles(turn.chat).problems
        # From each of the host's tools that opens a problem to the one that closes it.
        self._closers = {kind.opens: kind.closes for kind in problems}
        self.slot_tools = frozenset({*self._closers, *self._closers.values()})
        # The newest reply's calls that wait for their tools, and the answers to the others.
        self.open_calls: dict[str, CallRef] = {}
        self._answers: dict[str, Answer] = {}
        # A reply that the framework may yet reject.
        self._pending: Message | None = None
        # The model has been asked and has not replied, so an error is the provider's.
        self.is_asking = False
        self._is_approved = False
        self.is_finished = False
        # Of the newest reply's first call, if it had any.
        self.first_call_id: str | None = None
        # The newest reply's text, as the learner may see it.
        self.said = ""
        # For as long as the gate refuses every call.
        self._repeats: Repeats | None = None
        self._is_hopeless = False

    async def do(self, work: Callable[P, R], *args: P.args, **kwargs: P.kwargs) -> R:
        """In a worker thread, in order with the chat's other writes."""
        return await self.log.writes.run(self.chat, partial(work, *args, **kwargs))

    async def see_through(self, work: Callable[P, R], *args: P.args, **kwargs: P.kwargs) -> R:
        return await uninterrupted(self.do(work, *args, **kwargs))

    @property
    def ended(self) -> bool:
        """The model must not be asked again."""
        return (self.held.ended or self._awaits_approval) and not self.is_resuming

    @property
    def _awaits_approval(self) -> bool:
        return any(call.awaiting == "approval" for call in self.held.state.open_calls)

    @property
    def is_resuming(self) -> bool:
        """The open calls are an earlier run's, and a person has let them go ahead."""
        return self._is_approved and bool(self.open_calls)

    @property
    def tools(self) -> list[tuple[str, str, JsonObject]]:
        """The name, description and schema of each tool to add to the agent's."""
        return [] if self.slot_tools else to_builtins(tool_schemas())

    def fit_window(self, window: int | None) -> None:
        if window and not self.limits.max_tokens:
            self.limits = Limits(self.limits.max_messages, budget_for(window))

    def transcript(self, writer: NewWriter) -> JsonObject:
        """Its messages are shared with the cache."""
        return self.log.sync.transcripts.shared(self.chat, writer, self.limits)

    @_alone
    def decide(self, approvals: Approvals) -> None:
        """Record the denials, and leave the step's other calls to be run."""
        calls = [call for call in self.held.state.open_calls if call.awaiting != "answer"]
        waiting = {call.call_id for call in calls if call.awaiting}
        if not all(type(decision) in (bool, str) for decision in approvals.values()):
            raise InvalidInput("invalid approvals: each must be true, false or a denial's reason")
        if waiting != set(approvals):
            raise InvalidInput(
                f"invalid approvals: the calls that wait for one are {sorted(waiting)}, "
                f"and those given are {sorted(approvals)}"
            )
        if not waiting:
            return
        ids = self.log.sync.transcripts.read(self.chat, self.limits, _newest_call_ids)
        self.open_calls = {ids[call.position]: call for call in calls}
        for call_id, call in list(self.open_calls.items()):
            if (decision := approvals.get(call.call_id, True)) is not True:
                self.record_error(call_id, f"{wording.NOT_APPROVED} {decision or ''}".strip())
        self._is_approved = True

    def asking(self) -> None:
        if self._is_hopeless:
            raise TutorFailed(Failure.STEP_LIMIT, "a repeated call")
        self.is_asking, self._is_approved = True, False
        self.audience.asking(was_refused=self._repeats is not None)

    def replied(self, reply: Message, reason: object = None) -> None:
        """Nothing is written until the framework acts on the reply. `reason` is the provider's."""
        self._pending = reply
        if refusal_in(reason):
            raise TutorFailed(Failure.TOO_LONG, str(reason))
        self.is_asking = False

    @property
    def is_pending(self) -> bool:
        return self._pending is not None

    async def has_nothing_to_add(self) -> bool:
        """The reply is silence after a verdict, which ends the turn well."""
        reply = self._pending
        return bool(reply and is_silent(reply)) and await self.do(
            follows_a_verdict, self.log.sync, self.chat
        )

    def require_words(self) -> None:
        """The framework has done with the reply. Silence that follows no verdict is a failure."""
        reply = self._pending
        if self.is_asking or self.ended or not (reply and reply.stop_reason == "stop"):
            return
        if is_silent(with_thinking_apart(reply)) and not follows_a_verdict(
            self.log.sync, self.chat
        ):
            raise TutorFailed(Failure.EMPTY)

    @property
    def pending_calls(self) -> list[str]:
        return [call.id for call in self._pending.calls] if self._pending else []

    @_alone
    def accept(self, *, is_data: bool = False) -> None:
        """Record and gate the reply. With `is_data` its text is the host's, not the learner's."""
        if self._pending is None:
            return
        reply, self._pending = self.log.sync.habits.judged(self.chat, self._pending), None
        self._record(reply.with_own(**{WITHHELD: True}) if is_data else reply)
        if reply.stop_reason == "error":
            raise TutorFailed(Failure.CUT)
        if reply.stop_reason == "aborted" and reply.calls:
            raise TutorFailed(Failure.FILTERED)

    def _record(self, reply: Message) -> None:
        reply = with_thinking_apart(reply)
        repeats = self._repeats or Repeats()
        stored, _ = repeats.ended(reply.as_json())
        step = self._store(stored)
        is_refused = not step.open_calls and {result.is_error for result in step.results} == {True}
        self._repeats = repeats if is_refused else None
        self._is_hopeless = is_refused and repeats.is_hopeless(stored, step)
        self._answers = {r.call_id: Answer(r.text, r.is_error) for r in step.results}
        self.open_calls, self.first_call_id = {}, next((call.id for call in reply.calls), None)
        for call in step.open_calls:
            if call.awaiting == "answer":
                self._answers[call.call_id] = Answer(_ASKED, False)
            else:
                self.open_calls.setdefault(call.call_id, call)
        self.said = shown_text(reply.own, reply.text, needs_filter).strip()
        self.audience.recorded(reply, "" if SAID_BEFORE in stored else self.said)

    def _store(self, reply: JsonObject) -> Step:
        try:
            return self.held.record_step(reply)
        except TurnLost:
            self.held.salvage(reply)
            raise

    @_alone
    def reject(self) -> None:
        """The log keeps the reply and its cost. No learner sees it, and no later request has it."""
        reply, self._pending = self._pending, None
        if reply is not None:
            # The gate would ack its calls, and no retraction crosses a move of the slot.
            parts = [part for part in reply.parts if part not in reply.calls]
            self._store(Message(ASSISTANT, parts, reply.own | {WITHHELD: True}).as_json())
            self.held.retract_step()

    @_alone
    def reject_input(self) -> None:
        """A guardrail has refused the learner's text, which must not reach the model later."""
        with suppress(Refused):
            self.held.retract_input()
            self._close("")

    def answer_to(self, call_id: str) -> Answer | None:
        """None for a call whose tool is to run."""
        call = self.open_calls.get(call_id)
        # The gate counted on a closing call before this one, which has since failed.
        if call and call.name in self._closers and self.held.state.active_problem:
            return Answer(wording.already_active(self._closers[call.name]), True)
        return self._answers.get(call_id)

    @_alone
    def record(self, result: ToolResult) -> None:
        """Only a call's first result counts, so a framework's can be offered more than once."""
        if call := self.open_calls.get(result.call_id):
            blocks = [part.block for part in result.parts] or ""
            self._answer(call, blocks, result.is_error, result.block.get("details"))
            del self.open_calls[result.call_id]

    @_alone
    def record_all(self, results: Sequence[ToolResult]) -> None:
        for result in results:
            self.record(result)

    def record_error(self, call_id: str, words: str) -> None:
        self.record(ToolResult(call_id, "", [text(words)], True, {}))

    def _answer(self, call: CallRef, content: Any, is_error: bool, details: Any = None) -> None:
        state = self.held.record_result(
            call.call_id, content, is_error=is_error, details=details, position=call.position
        )
        self.audience.moved(state)

    @_alone
    def abandon_calls(self) -> None:
        """Those that the framework has gone past. Beside an approval, they wait with it."""
        for call in () if self._awaits_approval else self.held.state.open_calls:
            if not call.awaiting:
                self._answer(call, wording.INTERRUPTED, True)
        self.open_calls = {}

    @_alone
    def pause(self, approvals: Sequence[str]) -> None:
        """The framework waits for a person. The turn goes on if no call is left to wait for."""
        for call in filter(None, map(self.open_calls.get, approvals)):
            self.audience.moved(self.held.await_approval(call.call_id, position=call.position))
        self.is_finished = bool(self.open_calls) or self.ended

    @_alone
    def finish(self, output: object = None, *, is_data: bool = False) -> None:
        """`output` is the framework's last word, which a guardrail or a tool may have written."""
        words = output if isinstance(output, str) and not is_data else None
        reply = self._pending
        if reply and words is not None and not (reply.calls or _says(reply, words)):
            self.reject()
        if not is_data:
            self.require_words()
        self.accept(is_data=is_data)
        self.abandon_calls()
        if not self.ended and not (reply and reply.stop_reason == PAUSED):
            self._close(words or "")
        self.is_finished = True

    def _close(self, words: str) -> None:
        self._record(Message(ASSISTANT, [text(words)] if words else [], {"stopReason": "stop"}))

    @_alone
    def recover(self, error: Exception) -> bool:
        """True means that the history was at fault, and is now cut: start the framework again."""
        if not self.is_asking:
            # A framework that gives up on empty replies does so in an error of its own.
            if not isinstance(error, TutorLogError):
                self.require_words()
            return False
        self.reject()
        cause = error.detail if isinstance(error, TutorFailed) else error
        # If the learner has heard part of a reply, it is their Retry that asks again.
        if not self.held.recover(cause, **asdict(self.limits)) or self.audience.heard:
            return False
        self.is_asking = False
        return True

    @_alone
    def break_off(self) -> None:
        """Leave no loose end. The lease or the database may be what failed."""
        with suppress(TutorLogError):
            self.reject()
            self.abandon_calls()


def _says(reply: Message, words: str) -> bool:
    """Frameworks join a reply's texts in their own ways, or take only the last."""
    texts = ["".join(part.text.split()) for part in reply.parts if type(part) is Text]
    return "".join(words.split()) in ("".join(texts[start:]) for start in range(len(texts) or 1))


def _newest_call_ids(view: TranscriptView) -> dict[int, str]:
    """By position. A transcript gives an alias to an id that providers would refuse."""
    reply = next(message for message in reversed(view.messages()) if message.role == ASSISTANT)
    return {at: call.id for at, call in enumerate(reply.calls, reply.position + 1)}

"""What the tables hold, and the unit in which they change."""

from operator import attrgetter
from typing import Any, cast

from msgspec import DecodeError, Struct, json
from msgspec.structs import astuple, replace

from ...domain.arguments import as_meant
from ...domain.chat import RULES_VERSION, Chat
from ...domain.errors import StoreError
from ...domain.lease import Lease
from ...domain.limits import MAX_NAME_LENGTH
from ...domain.roles import OWN_PROBLEM, ProblemKind
from ...domain.slot import solution_in, verdict_in
from ...domain.values import JsonObject, as_object
from ...projections.attempts import Attempt, AttemptRow
from ...projections.standing import FindingCounts
from ...projections.summary import ChatState
from ...projections.usage import StepRow
from .search import searchable
from .states import state_column

# PostgreSQL text cannot hold NUL. U+FFFF is a noncharacter, set aside for uses such as this.
_ESCAPE = "\uffff"
_ATTEMPT_TEXTS = (
    "chat_id",
    "call_id",
    "learner",
    "statement",
    "mode",
    "outcome",
    "rung",
    "miss_class",
    "kind",
    "tenant",
)
_attempt_texts = attrgetter(*_ATTEMPT_TEXTS)


def to_column(text: str) -> str:
    return text.replace(_ESCAPE, _ESCAPE + "1").replace("\0", _ESCAPE + "0")


def from_column(text: str) -> str:
    return text.replace(_ESCAPE + "0", "\0").replace(_ESCAPE + "1", _ESCAPE)


class ChatRow(Struct, gc=False):
    """A row of `tutorlog_chats`. docs/reference/storage.md describes the columns."""

    chat_id: str
    version: int
    rules: int
    erased: bool
    kind: str
    title: str
    learner: str | None
    created_at: int
    updated_at: int
    message_count: int
    problem_position: int | None
    pending_problem: bool
    pending_dismissal: str | None
    pending_question: bool
    needs_continuation: bool
    phase: str | None
    coverage: float | None
    calls_acked: int
    calls_errored: int
    calls_dangling: int
    stray_results: int
    state: str
    fold: str
    tenant: str | None
    search: str
    # The rest does not follow from the log alone.
    activity: int = 0
    findings: int = 0
    findings_version: int = 0
    turn_id: str | None = None
    turn_expires_at: int = 0
    revision: int = 0
    size: int = 0
    finding_counts: str = "{}"
    attention_at: int | None = None


CHAT_COLUMNS = ChatRow.__struct_fields__
DERIVED_CHAT_COLUMNS = CHAT_COLUMNS[: CHAT_COLUMNS.index("activity")]
ATTEMPT_COLUMNS = AttemptRow.__struct_fields__
STEP_COLUMNS = StepRow.__struct_fields__


def chat_row(chat: Chat, state: ChatState, lease: Lease) -> ChatRow:
    counts, attention_at = state.finding_counts, None
    if state.attention:
        # Nobody writes when a lease runs out, so the row says when that will be.
        attention_at = lease.expires_at if state.attention == "open_call" else 0
    return ChatRow(
        to_column(chat.id),
        chat.version,
        RULES_VERSION,
        chat.erased,
        to_column(chat.kind),
        to_column(chat.title),
        chat.learner and to_column(chat.learner),
        chat.created_at,
        chat.updated_at,
        chat.message_count,
        state.active_problem.position if state.active_problem else None,
        state.pending_problem,
        state.pending_dismissal and to_column(state.pending_dismissal),
        state.pending_question,
        state.needs_continuation,
        state.phase,
        state.coverage,
        state.calls.acked,
        state.calls.errored,
        state.calls.dangling,
        state.stray_results,
        state_column(state),
        json.encode(chat.snapshot()).decode(),
        chat.tenant and to_column(chat.tenant),
        searchable(chat),
        findings=sum(counts.values()) if counts else 0,
        turn_id=lease.turn_id,
        turn_expires_at=lease.expires_at,
        finding_counts=json.encode(counts).decode() if counts else "{}",
        attention_at=attention_at,
    )


def counts_in(column: str) -> FindingCounts:
    """A damaged column counts nothing, and `heal` mends it."""
    try:
        return {} if column == "{}" else json.decode(column, type=FindingCounts)
    except DecodeError:
        return {}


def step_rows(steps: list[StepRow]) -> list[StepRow]:
    """The steps as their table holds them."""
    for step in steps:
        if not f"{step.provider}{step.model}".isprintable():
            return list(map(_escaped_step, steps))
    return steps


def _escaped_step(step: StepRow) -> StepRow:
    provider, model = (name and to_column(name) for name in (step.provider, step.model))
    return replace(step, provider=provider, model=model)


def attempt_values(attempt: AttemptRow) -> tuple[Any, ...]:
    """The attempt as its table holds it, in the order of `ATTEMPT_COLUMNS`."""
    row: Any = replace(attempt)
    row.targets = json.encode(attempt.targets).decode() if attempt.targets else "[]"
    row.shown = json.encode(attempt.shown).decode() if attempt.shown else "{}"
    row.arguments = attempt.arguments and json.encode(attempt.arguments).decode()
    texts = "".join(filter(None, _attempt_texts(attempt)))
    if "\0" in texts or _ESCAPE in texts:
        for name in _ATTEMPT_TEXTS:
            if text := getattr(attempt, name):
                setattr(row, name, to_column(text))
    return astuple(row)


def attempt_from(values: tuple[Any, ...]) -> Attempt:
    """From its columns, followed by the data of the events that posed and closed it."""
    *columns, posing, closing = values
    row = AttemptRow(*columns)
    try:
        row.targets = json.decode(cast("str", row.targets), type=list[str])
        row.shown = json.decode(cast("str", row.shown), type=JsonObject)
        named = cast("str | None", row.arguments)
        kind = json.decode(named, type=ProblemKind) if named else OWN_PROBLEM
        # An open problem's solution stays hidden, so its call need not be parsed.
        solution = solution_in(_arguments(closing and posing, kind), kind)
        verdict = verdict_in(_arguments(closing, kind), kind)
    except DecodeError:
        raise StoreError(f"an attempt of chat {row.chat_id!r} is damaged; run heal") from None
    for name in _ATTEMPT_TEXTS:
        if text := getattr(row, name):
            setattr(row, name, from_column(text))
    return row.as_attempt(solution, verdict)


def _arguments(data: str | None, kind: ProblemKind) -> JsonObject:
    call = as_object(json.decode(data or "{}")).get("call")
    return as_meant(as_object(call).get("arguments"), kind)


def skill_column(skill: str) -> str:
    """A model can write a skill id of any length, and an index cannot hold that."""
    return to_column(skill[:MAX_NAME_LENGTH])


def skill_values(attempt: AttemptRow) -> set[tuple[str, int, str]]:
    return {
        (to_column(attempt.chat_id), attempt.position, skill_column(skill))
        for skill in attempt.targets
    }


class Answer(Struct, gc=False):
    """What a command with an idempotency key answered. Erasure empties `request` and `answer`."""

    chat_id: str
    key: str
    request: str
    answer: str
    expires_at: int


class Change(Struct, gc=False):
    """The rows that commit with a chat's new events, if nobody wrote the chat in between."""

    row: ChatRow
    # The revision that was read, or None if there was no row.
    replaces: int | None
    attempts: list[tuple[Any, ...]]
    skills: list[tuple[str, int, str]]
    steps: list[StepRow]
    # The attempts and steps given are all that the chat has.
    replaces_attempts: bool = False
    answer: Answer | None = None
    # That of the import which these events are.
    digest: str | None = None

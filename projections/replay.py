"""A chat's whole log run through every fold in one pass."""

from collections.abc import Iterable

from ..domain.chat import Chat
from ..domain.events import ChatErased, Event, RecordImported
from ..domain.slot import Problem
from .active_problem import ActiveProblem
from .findings import Finding, FindingsFold
from .standing import FindingCounts, counts_of, still_standing
from .summary import ChatState, state_of
from .usage import TELLS_OF_STEPS, StepRow, note_step


class Report(ChatState):
    """A chat's true state, beside what a result-blind reading shows, and what was wrong."""

    result_blind_problem: ActiveProblem | None
    findings: list[Finding]


class Replay:
    def __init__(self, chat_id: str, events: Iterable[Event] = ()) -> None:
        self.chat = Chat(chat_id)
        # Those of its imports. Format 1 noted none, which is an empty one here.
        self.digests: set[str] = set()
        self._start_blank()
        self.extend(events)

    def _start_blank(self) -> None:
        self.problems: dict[int, Problem] = {}
        self.audit = FindingsFold(self.chat)
        self.steps: list[StepRow] = []
        # What its newest import found, and at which version.
        self._imported: tuple[list[Finding], int] = ([], -1)
        self._standing: FindingCounts = {}

    def extend(self, events: Iterable[Event]) -> None:
        chat = self.chat
        apply, observe, problems = chat.apply, self.audit.observe, self.problems
        for event in events:
            effect = apply(event)
            observe(event, effect)
            if self._standing:
                self._standing = still_standing(self._standing, self._imported[1], chat, [event])
            if (kind := type(event)) in TELLS_OF_STEPS:
                note_step(self.steps, event, chat.updated_at)
            elif kind is RecordImported:
                self._imported = (self.audit.findings(), chat.version)
                self._standing = counts_of(self._imported[0])
                self.digests.add(event.data.get("digest", ""))
            elif kind is ChatErased:
                # It can come while the log is being read, and nothing follows it.
                self._start_blank()
            for problem in effect.problems:
                problems[problem.position] = problem

    def findings(self) -> list[Finding]:
        found, version = self._imported
        return found if version == self.chat.version else self.audit.findings()

    def state(self) -> ChatState:
        """As commands left it: a heal's findings are not on the log."""
        return state_of(self.chat, self._standing)

    def report(self) -> Report:
        return Report(
            **vars(self.state()),
            result_blind_problem=self.audit.result_blind_problem(),
            findings=self.findings(),
        )

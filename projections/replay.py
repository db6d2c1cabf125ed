"""A chat's whole log run through every fold in one pass."""

from collections.abc import Iterable

from ..domain.chat import Chat
from ..domain.events import Event, RecordImported
from ..domain.slot import Problem
from .active_problem import ActiveProblem
from .findings import Finding, FindingsFold
from .summary import ChatState, state_of


class Report(ChatState):
    """A chat's true state, beside what a result-blind reading shows, and what was wrong."""

    result_blind_problem: ActiveProblem | None
    findings: list[Finding]


class Replay:
    def __init__(self, chat_id: str, events: Iterable[Event] = ()) -> None:
        self.chat = Chat(chat_id)
        self.problems: dict[int, Problem] = {}
        self.audit = FindingsFold(self.chat)
        # Those of its imports. Format 1 noted none, which is an empty one here.
        self.digests: set[str] = set()
        self.extend(events)

    def extend(self, events: Iterable[Event]) -> None:
        apply, observe, problems = self.chat.apply, self.audit.observe, self.problems
        for event in events:
            effect = apply(event)
            observe(event, effect)
            if type(event) is RecordImported:
                self.digests.add(event.data.get("digest", ""))
            for problem in effect.problems:
                problems[problem.position] = problem

    def report(self) -> Report:
        return Report(
            **vars(state_of(self.chat)),
            result_blind_problem=self.audit.result_blind_problem(),
            findings=self.audit.findings(),
        )

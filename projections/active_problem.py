"""The problem on the learner's screen."""

from ..domain.roles import PROBLEM
from ..domain.slot import Problem
from ..domain.values import JsonObject
from .model import ReadModel


class ActiveProblem(ReadModel):
    call_id: str
    position: int
    statement: str
    kind: str = PROBLEM
    # The other arguments that its roles let the learner see.
    shown: JsonObject = {}


def shown_of(problem: Problem) -> JsonObject:
    """The fields of an `ActiveProblem`."""
    return {
        "call_id": problem.call_id,
        "position": problem.position,
        "statement": problem.statement,
        "kind": problem.kind,
        "shown": problem.shown,
    }

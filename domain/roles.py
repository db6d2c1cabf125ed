"""Which tools pose, close and ask. A chat's roles are a fact of its start."""

from typing import Any, Literal, TypeAlias

from msgspec import Struct

PROBLEM = "problem"
CONCLUDE = "conclude"
DISMISSED = "dismissed"

Role: TypeAlias = Literal["", "opens", "closes", "asks"]


class ProblemKind(Struct, frozen=True, omit_defaults=True, gc=False):
    """Its two tools, and the names of their arguments."""

    name: str
    opens: str
    closes: str
    statement: str
    shown: tuple[str, ...] = ()
    solution: str = ""
    skills: str = ""
    outcome: str = ""
    verdict: str = ""
    # The outcomes that are successes.
    solved: tuple[str, ...] = ()
    # The arguments of the closing call that tells the model of a dismissal.
    dismissal: dict[str, Any] = {}


class Question(Struct, frozen=True, omit_defaults=True, gc=False):
    name: str
    # Without a name for it, the text is `question` or `prompt`.
    text: str = ""
    options: str = "options"


# The gate answers these two itself.
OWN_PROBLEM = ProblemKind(
    name=PROBLEM,
    opens=PROBLEM,
    closes=CONCLUDE,
    statement="statement",
    solution="modelSolution",
    skills="target",
    outcome="outcome",
    verdict="verdict",
    solved=("solved", "solvedWithHints"),
    dismissal={"outcome": DISMISSED},
)


class Roles(Struct, frozen=True, omit_defaults=True, gc=False):
    # Empty for our own.
    problems: tuple[ProblemKind, ...] = ()
    questions: tuple[Question, ...] = ()

    def of(self, tool: str) -> tuple[Role, ProblemKind]:
        """The tool's role and, if it opens or closes problems, their kind."""
        for kind in self.problems or (OWN_PROBLEM,):
            if tool == kind.opens:
                return "opens", kind
            if tool == kind.closes:
                return "closes", kind
        return "asks" if self.question(tool) else "", OWN_PROBLEM

    def kind(self, name: str) -> ProblemKind:
        for kind in self.problems:
            if kind.name == name:
                return kind
        return OWN_PROBLEM

    def question(self, tool: str) -> Question | None:
        for question in self.questions:
            if question.name == tool:
                return question
        return None


NO_QUESTIONS = Roles()
# Those of a chat record and of a `teach` chat.
RECORD_ROLES = Roles(
    questions=tuple(map(Question, ("quiz", "probe", "ask_user_question", "explain", "recall")))
)

"""Tool roles as a host declares them, and the checks that they make sense."""

from collections import Counter
from typing import Annotated, Any, Self

from msgspec import convert, json
from pydantic import (
    AfterValidator,
    BeforeValidator,
    Discriminator,
    Field,
    Tag,
    TypeAdapter,
    model_validator,
)

from .limits import MAX_ROLES
from .roles import DISMISSED, OWN_PROBLEM, Roles
from .strict import Name, Strict
from .values import JsonObject, spelled_out


def _exact(name: str) -> str:
    if name != name.strip() or not name.isprintable():
        raise ValueError(f"{name!r} has stray spaces or unprintable characters")
    return name


# It must equal what a model writes, or its role would be lost in silence.
Exact = Annotated[Name, AfterValidator(_exact)]
# A tool may report `true` or `1` as well as a word.
Outcome = Annotated[Exact, BeforeValidator(spelled_out)]


class ProblemTools(Strict):
    """A kind of problem. All but the first three keys and the last two name arguments."""

    name: Exact
    opens: Exact
    closes: Exact
    statement: Exact
    shown: list[Exact] = Field(default=[], max_length=MAX_ROLES)
    solution: Exact | None = None
    skills: Exact | None = None
    outcome: Exact | None = None
    verdict: Exact | None = None
    solved: list[Outcome] = Field(default=[], max_length=MAX_ROLES)
    dismissal: JsonObject = Field(default={}, max_length=MAX_ROLES)

    @model_validator(mode="after")
    def _makes_sense(self) -> Self:
        if self.solution and self.solution in (self.statement, self.skills, *self.shown):
            raise ValueError(f"the solution {self.solution!r} would also be shown to the learner")
        if self.solved and not self.outcome:
            raise ValueError("`solved` lists outcomes, so `outcome` must name their argument")
        if DISMISSED in self.solved:
            raise ValueError(f"the outcome {DISMISSED!r} is never a success")
        return self


class QuestionTool(Strict):
    """A tool that the learner answers, and the arguments that they see."""

    name: Exact
    text: Exact | None = None
    options: Exact | None = None


def _form_of(question: object) -> str:
    return "name" if type(question) is str else "tool"


# With tags, a fault is told once, and not for each form.
NamedQuestion = Annotated[
    Annotated[Exact, Tag("name")] | Annotated[QuestionTool, Tag("tool")], Discriminator(_form_of)
]


class ToolRoles(Strict):
    """Without `problems`, the tools `problem` and `conclude` stay."""

    problems: list[ProblemTools] = Field(default=[], max_length=MAX_ROLES)
    questions: list[NamedQuestion] = Field(default=[], max_length=MAX_ROLES)

    @model_validator(mode="after")
    def _makes_sense(self) -> Self:
        roles = self.as_roles()
        tools = [tool for p in roles.problems or [OWN_PROBLEM] for tool in (p.opens, p.closes)]
        for what, names in (
            ("the tool {!r} has two roles", tools + [q.name for q in roles.questions]),
            ("two kinds of problem are named {!r}", [p.name for p in roles.problems]),
        ):
            for name, count in Counter(names).most_common(1):
                if count > 1:
                    raise ValueError(what.format(name))
        return self

    def as_roles(self) -> Roles:
        return roles_in(self.model_dump(exclude_none=True))


TOOL_ROLES = TypeAdapter(ToolRoles)


def roles_in(declaration: JsonObject) -> Roles:
    """For one that was checked before."""
    questions = [{"name": q} if type(q) is str else q for q in declaration["questions"]]
    return convert({**declaration, "questions": questions}, Roles)


def declaration_of(roles: Roles) -> JsonObject:
    """As the log and a record hold them."""
    written: dict[str, Any] = json.decode(json.encode(roles))
    questions = [q["name"] if len(q) == 1 else q for q in written.get("questions", ())]
    return {**written, "questions": questions}

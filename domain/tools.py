"""The arguments of the two gated tools. The same models validate calls and describe the tools."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, StringConstraints

from .roles import CONCLUDE, PROBLEM

Prose = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]


class ToolArguments(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True, defer_build=True)


class ProblemArguments(ToolArguments):
    """Pose one problem to the learner, then wait for their work. Only one can be active."""

    statement: Prose = Field(description="The problem as the learner sees it, in Markdown.")
    model_solution: Prose = Field(
        alias="modelSolution",
        description="Your worked solution. It stays hidden until you conclude the problem.",
    )
    mode: Literal["recall", "discrimination", "composition"] | None = Field(
        default=None,
        description="Whether it asks to recall one idea, to tell ideas apart or to combine them.",
    )
    target: list[str] | None = Field(default=None, description="Ids of the skills it practises.")


class ConcludeArguments(ToolArguments):
    """Close the active problem. The learner then sees your verdict and your solution."""

    outcome: Literal["solved", "solvedWithHints", "movedOn", "surrendered"] = Field(
        description="How the learner's attempt ended."
    )
    verdict: Prose = Field(description="A sentence or two for the learner about their attempt.")
    rung: Literal["R0", "R1", "R2", "R3", "R4", "R5"] | None = Field(
        default=None, description="The most help given, from R0 (none) to R5 (the full solution)."
    )
    miss_class: Literal["cue", "discrimination", "execution", "careless", "structural"] | None = (
        Field(default=None, alias="missClass", description="The kind of mistake, if there was one.")
    )
    retest: bool | None = Field(
        default=None, strict=True, description="Whether the skill should be tested again soon."
    )


TOOL_ARGUMENTS: dict[str, type[ToolArguments]] = {
    PROBLEM: ProblemArguments,
    CONCLUDE: ConcludeArguments,
}

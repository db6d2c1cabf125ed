"""For your own tests: a log that is thrown away, and a tutor that needs no model and no key."""

import re
import tempfile
from collections import deque
from collections.abc import Generator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any, Self, TypeAlias

from .adapters.api.log import TutorLog
from .adapters.tutor.failures import Failure, TutorFailed
from .adapters.tutor.tutor import Cue, Tutor
from .domain import parts
from .domain.messages import message_of
from .domain.roles import CONCLUDE, PROBLEM
from .domain.values import JsonObject

__all__ = ["ScriptedTutor", "call", "conclude", "pose", "reply", "temporary_log"]

_CALL_NUMBERS = count(1)
_WORD = re.compile(r"\s*\S+|\s+")


@contextmanager
def temporary_log(**options: Any) -> Generator[TutorLog]:
    """An empty log on a real SQLite file, deleted afterwards. The options are `TutorLog`'s."""
    with (
        tempfile.TemporaryDirectory(prefix="tutorlog-") as folder,
        TutorLog(Path(folder, "chats.db"), **options) as log,
    ):
        yield log


@dataclass(frozen=True, slots=True)
class Call:
    tool: str
    arguments: JsonObject


Piece: TypeAlias = str | Call
ScriptedStep: TypeAlias = Piece | Failure | Sequence[Piece | Failure]


def call(tool: str, /, **arguments: Any) -> Call:
    """A call to any tool, with its arguments as a model would write them."""
    return Call(tool, arguments)


def pose(statement: str, solution: str, **arguments: Any) -> Call:
    return call(PROBLEM, statement=statement, modelSolution=solution, **arguments)


def conclude(outcome: str = "solved", verdict: str = "Correct.", **arguments: Any) -> Call:
    return call(CONCLUDE, outcome=outcome, verdict=verdict, **arguments)


def reply(*pieces: Piece) -> JsonObject:
    """A model's message of these texts and calls, for `record_step`."""
    content = [
        parts.text(piece).block
        if isinstance(piece, str)
        else parts.tool_call(f"call_{next(_CALL_NUMBERS)}", piece.tool, piece.arguments).block
        for piece in pieces
    ]
    return {"role": "assistant", "content": content, "provider": "tutorlog", "model": "script"}


class ScriptedTutor(Tutor):
    """Gives its steps in order, one each time that a model would be asked, in whichever chat.

    A step is a text, a call, a `Failure`, or a list of those.
    """

    label = "Scripted tutor (no model)"

    def __init__(self, *steps: ScriptedStep) -> None:
        # The steps not yet given.
        self.remaining: deque[list[Piece | Failure]] = deque()
        # For each step asked for, the Chat Completions messages that a model would have got.
        self.transcripts: list[list[JsonObject]] = []
        self.then(*steps)

    def then(self, *steps: ScriptedStep) -> Self:
        """Add steps to the end of the script."""
        self.remaining.extend([_pieces_of(step) for step in steps])
        return self

    async def reply(self, cue: Cue) -> JsonObject:
        self.transcripts.append((await cue.turn.transcript("openai"))["messages"])
        if not self.remaining:
            raise _ScriptEnded(len(self.transcripts))
        step = self.remaining.popleft()
        message = reply(*(piece for piece in step if not isinstance(piece, Failure)))
        for word in _WORD.findall(message_of(message).text):
            cue.say(word)
        if failure := next((piece for piece in step if isinstance(piece, Failure)), None):
            raise TutorFailed(failure)
        return message


class _ScriptEnded(TutorFailed):
    def __init__(self, number: int) -> None:
        super().__init__(Failure.INTERNAL, "the script ended")
        hint = "A turn goes on after a conclusion or a refused call."
        self.args = (f"The script has no step {number}. {hint}",)


def _pieces_of(step: Any) -> list[Piece | Failure]:
    pieces: list[Any] = [*step] if type(step) in (list, tuple) else [step]
    for piece in pieces:
        if not isinstance(piece, str | Call):
            raise TypeError(f"a step holds texts, calls and failures, not {piece!r}")
    return pieces

"""The dialogue of `practice`. All that it shows comes from the learner's view."""

import base64
import logging
import mimetypes
import os
import re
import shutil
import sys
import textwrap
from pathlib import Path

import typer

from ...domain.errors import InvalidInput, Refused
from ...domain.limits import MAX_MESSAGE_BYTES, MIB
from ...domain.values import JsonObject
from ...projections.learner_view import Message
from ...projections.shown import shown_parts
from ...projections.summary import CallRef, ChatState
from ..api.arguments import InputLike
from ..api.log import TutorLog
from ..tutor.events import TurnEvent
from ..tutor.failures import TutorFailed
from ..tutor.run_turn import run_turn
from ..tutor.tutor import Tutor, require_own_tools
from .plain_text import plain_text, settled
from .terminal import complain, safe, say

_HELP = """\
Type your answer. A line that ends in ? is a question, not an answer.
/hint   /work TEXT (not yet an answer)   /photo FILE... [TEXT]
/solution   /skip   /help   /quit"""
_SAYINGS = {"/hint": "Give me a hint, please.", "/solution": "I give up."}
_RECENT_MESSAGES = 6
_FIRST_WORD = re.compile(r"""\s*("[^"]+"|'[^']+'|(?:\\.|\S)+)""")


class PracticeSession:
    def __init__(self, log: TutorLog, chat: str, tutor: Tutor) -> None:
        self._log = log
        self._chat = chat
        self._tutor = tutor
        self._shown_up_to = 0
        # The position of the problem that the learner has before them.
        self._on_screen: int | None = None
        # The questions that waited when they began to type.
        self._asked: list[CallRef] = []
        self._unprinted = ""
        self._mid_reply = False

    def run(self) -> None:
        # A failure is shown in words, so Python need not print its log record too.
        logging.getLogger("tutorlog").addHandler(logging.NullHandler())
        require_own_tools(self._log, self._chat, self._tutor)
        state = self._log.state(self._chat)
        recent = self._log.messages(self._chat, limit=_RECENT_MESSAGES, newest_first=True).items
        say(typer.style(safe(self._tutor.label), bold=True), _HELP)
        for message in reversed(recent):
            _show(message)
        problem = state.active_problem
        if problem and all(message.position != problem.position for message in recent):
            _show_problem(problem.statement, problem.shown)
        self._on_screen = problem.position if problem else None
        # A model with nothing to go on waits to hear what the learner wants.
        has_material = self._tutor.is_deck or [m.kind for m in recent] == ["picks"]
        if state.needs_continuation or (has_material and not (problem or state.pending_question)):
            self._obey("")
        while (line := self._read()) not in ("/quit", "/exit"):
            self._obey(line)
        say("", f"To go on, with the same --db and tutor: tutorlog practice {safe(self._chat)}")

    def _read(self) -> str:
        state = self._log.state(self._chat)
        self._asked = _questions(state)
        if state.needs_continuation:
            say("", typer.style("Press Enter to try again.", dim=True))
        elif self._asked:
            which = "first open question" if self._asked[1:] else "question"
            say("", typer.style(f"Type your answer to the {which}.", dim=True))
        elif state.active_problem is None:
            say("", typer.style("Press Enter for a problem, or type a message.", dim=True))
        try:
            line = input("> ").strip()
        except (EOFError, KeyboardInterrupt):
            return "/quit"
        if not sys.stdin.isatty():
            say(safe(line))
        return line

    def _obey(self, line: str) -> None:
        state = self._log.state(self._chat)
        problem = state.active_problem
        if (position := problem.position if problem else None) != self._on_screen:
            self._on_screen = position
            say("", "The chat has moved on since, so that was not sent.")
            if problem:
                _show_problem(problem.statement, problem.shown)
            return
        try:
            if line == "/skip" and problem:
                self._log.dismiss(self._chat, problem.call_id, position=problem.position)
                self._on_screen = None
                self._take_turn({"type": "next"})
            elif learner_input := _input_for(line, state, self._asked):
                self._take_turn(learner_input)
            else:
                say(_HELP)
        except TutorFailed as failed:
            complain(f"{failed} ({failed.detail})" if failed.detail else str(failed))
        except (Refused, InvalidInput) as error:
            complain(str(error))
        except KeyboardInterrupt:
            say("", "Stopped.")

    def _take_turn(self, learner_input: InputLike) -> None:
        try:
            run_turn(self._log, self._chat, learner_input, self._tutor, on_event=self._on_event)
        finally:
            self._end_reply()

    def _on_event(self, event: TurnEvent) -> None:
        if event.type == "turn":
            self._shown_up_to = event.state.version
        elif event.type == "delta":
            self._unprinted += event.text
            self._print(settled(self._unprinted))
        elif event.type == "step":
            self._end_reply()
            for message in self._log.messages(self._chat, cursor=self._shown_up_to):
                # The turn does not wait for us, so later steps may be there already.
                if message.position <= event.state.version and message.kind != "reply":
                    _show(message)
                    if message.kind in ("problem", "conclusion"):
                        self._on_screen = message.position if message.kind == "problem" else None
            self._shown_up_to = event.state.version

    def _print(self, length: int) -> None:
        text, self._unprinted = self._unprinted[:length], self._unprinted[length:]
        if text:
            typer.echo(("" if self._mid_reply else "\n") + _readable(text), nl=False)
            self._mid_reply = True

    def _end_reply(self) -> None:
        self._print(len(self._unprinted))
        if self._mid_reply:
            say("")
        self._mid_reply = False


def _input_for(line: str, state: ChatState, questions: list[CallRef]) -> InputLike | None:
    problem = state.active_problem
    command, _, rest = line.partition(" ")
    if not line and state.needs_continuation:
        return {"type": "continue"}
    if questions and not line.startswith("/"):
        asked = {"call_id": questions[0].call_id, "position": questions[0].position}
        return {"type": "answer", **asked, "text": line} if line else None
    photos = _photos(rest) if command == "/photo" else {}
    if problem is None:
        if photos:
            return {"type": "text", **photos}
        if line in ("", "/skip"):
            return {"type": "next"}
        return None if line.startswith("/") else {"type": "text", "text": line}
    work = {"type": "thinking", "problem_call_id": problem.call_id, "position": problem.position}
    if photos:
        return {**work, **photos, "commit": not photos["text"].endswith("?")}
    if command == "/work":
        return {**work, "text": rest}
    if line in _SAYINGS:
        return {"type": "text", "text": _SAYINGS[line]}
    if not line or line.startswith("/"):
        return None
    if line.endswith("?"):
        return {"type": "text", "text": line}
    return {**work, "text": line, "commit": True}


def _photos(line: str) -> JsonObject:
    """Paths as a terminal pastes a dragged file, quoted or with escaped spaces, and then text."""
    images: list[JsonObject] = []
    while found := _FIRST_WORD.match(line):
        word = found[1]
        names = (line.strip(), word.strip("'\""), re.sub(r"\\(.)", r"\1", word))
        name = next((name for name in names if os.path.isfile(os.path.expanduser(name))), None)  # noqa: PTH111, PTH113
        if name is None:
            if images and not (mimetypes.guess_type(names[1])[0] or "").startswith("image/"):
                break
            raise InvalidInput(f"there is no file {word}")
        images.append(_image_at(Path(name).expanduser()))
        line = "" if name == names[0] else line[found.end() :]
    if not images:
        raise InvalidInput("name the photo's file: /photo FILE... [TEXT]")
    return {"images": images, "text": line.strip()}


def _image_at(path: Path) -> JsonObject:
    try:
        if path.stat().st_size > MAX_MESSAGE_BYTES:
            raise InvalidInput(f"{path} is larger than the limit of {MAX_MESSAGE_BYTES // MIB} MiB")
        data = base64.b64encode(path.read_bytes()).decode()
    except OSError as error:
        raise InvalidInput(f"cannot read {path}: {error.strerror}") from None
    return {"data": data, "mimeType": mimetypes.guess_type(path)[0] or "image/*"}


def _questions(state: ChatState) -> list[CallRef]:
    return [call for call in state.open_calls if call.awaiting == "answer"]


def _show(message: Message) -> None:
    if message.kind == "problem":
        _show_problem(message.text, message.shown)
    elif message.kind == "conclusion":
        say("", typer.style(_readable(message.text), fg="green" if message.solved else "yellow"))
        if message.solution:
            say(f"Solution: {_readable(message.solution)}")
    elif message.kind == "question":
        say("", _readable(message.text + _listed(message.choices)))
    elif message.role == "learner" and (message.text or message.images):
        say(f"> {'[photo] ' * len(message.images)}{safe(message.text)}")
    elif message.text:
        say("", _readable(message.text))


def _listed(choices: list[str]) -> str:
    return "".join(f"\n- {choice}" for choice in choices)


def _show_problem(statement: str, shown: JsonObject) -> None:
    for name, value in shown_parts(shown):
        statement += f"\n{name}: {value}" if isinstance(value, str) else _listed(value)
    width = max(shutil.get_terminal_size().columns - 4, 20)
    paragraphs = _readable(statement).split("\n")
    lines = (line for paragraph in paragraphs for line in textwrap.wrap(paragraph, width) or [""])
    say("", *(typer.style(f"  {line}", bold=True) for line in lines), "")


def _readable(text: str) -> str:
    return "\n".join(map(safe, plain_text(text).expandtabs(4).replace("\r\n", "\n").split("\n")))

"""Some servers leave a model's thinking, or an unparsed call, in its text.

Marks set these off. A mark in quotes or code, or set in a sentence like a word, is only text.
"""

import re
from collections.abc import Callable
from typing import TypeAlias

from ..domain.roles import CONCLUDE, PROBLEM
from ..domain.values import JsonObject, as_text

# Set on a reply whose text may all be thinking.
WITHHELD = "withheld"
# Whether the API of this name is such a server's. The formats know.
NeedsFilter: TypeAlias = Callable[[str], bool]

# A chat template can end the prompt in the opening mark, so these also count without one.
_ENDS_OF_THINKING = (
    *(f"</{prefix}think>" for prefix in ("", "seed:", "mm:")),
    "[/THINK]",
    "◁/think▷",
    "<channel|>",
    "<|channel|>final<|message|>",
    "<|channel|>commentary<|message|>",
    "<|channel|>commentary",
    # The same channels, from a server that strips special tokens.
    "assistantfinal",
    "assistantcommentary",
)
_STARTS_OF_THINKING = (
    *(f"<{name}>" for name in ("think", "seed:think", "mm:think", "thinking", "thought")),
    "[THINK]",
    "◁think▷",
    "<|channel>thought",
    "<|channel|>analysis",
)
# Whatever form a call has, its solution is the value of this key.
_SOLUTION_KEY = "modelSolution"
_GIVES_A_VALUE = re.compile(r"""\\?["']? ?(?:[:=] ?\\?["']|>|</)""")
_STARTS_OF_CALLS = (
    "<tool_call>",
    "<function=",
    "[TOOL_CALLS]",
    " to=functions.",
    _SOLUTION_KEY,
    *(
        f'{{{indent}"name":{space}"{tool}",{indent or space}"{key}":'
        for indent, space in (("", ""), ("", " "), ("\n  ", " "))
        for tool in (PROBLEM, CONCLUDE)
        for key in ("arguments", "parameters")
    ),
)
_OWN_ENDS = {f"<{name}>": f"</{name}>" for name in ("thinking", "thought", "tool_call")}
_FENCES = ("```", "~~~")

_MARKS = (
    *_ENDS_OF_THINKING,
    *_STARTS_OF_THINKING,
    *_STARTS_OF_CALLS,
    *_OWN_ENDS.values(),
    *_FENCES,
)
_MARK = re.compile("|".join(map(re.escape, sorted(_MARKS, key=len, reverse=True))))
_SIGNS_OF_MARKS = tuple({mark[0] if mark[0] in "<[◁" else mark[:9] for mark in _MARKS})
_PART_MARKS = {mark[:length] for mark in _MARKS for length in range(1, len(mark))}
_LONGEST_PART = max(map(len, _PART_MARKS))
_QUOTES = tuple("`\"'“”")
_MID_SENTENCE = re.compile(r"[\w,:] |.\(")
_SENTENCE_GOES_ON = re.compile(r" [a-z]|[.,;:)?!]")
# The two characters on each side of a mark that is stressed, or is first in a list item, a heading
# or a table's cell.
_SET_IN_MARKDOWN = re.compile(r".([*_])\1|[-*#|] (?: [a-z|]|:)", re.DOTALL)
# A backtick may be a stray one, so a span counts only if it closes soon, on its line.
_LONGEST_SPAN = 200
_SPAN_CLOSES = re.compile(r"[^`\n]*(?<! )`(?!\w)")
_BACKTICKS_OR_NEWLINE = re.compile(r"`+|\n")


class TextFilter:
    """Lets through the text that is for the learner, however the stream is cut into pieces.

    With `holds`, nothing passes until a mark has shown where thinking ends, or until `finish`.
    """

    def __init__(self, *, holds: bool = False) -> None:
        self.has_call = False
        self.ended_thinking = False
        # No mark opened the thinking that it ended.
        self.began_in_thinking = False
        self._holds = holds
        self._shown: list[str] = []
        self._passed = 0
        self._hidden: list[str] = []
        # Two characters that are done with, then the text that may be the start of a mark.
        self._rest = "\n\n"
        self._hidden_by = ""
        self._in_fence = False
        self._in_span = False
        self._start_was_mentioned = False

    @property
    def shown(self) -> str:
        return "".join(self._shown)

    @property
    def hidden(self) -> str:
        return "".join(self._hidden)

    def feed(self, piece: str, *, is_last: bool = False) -> str:
        """The text that can be shown now."""
        text, at = self._rest + piece, 2
        settled = len(text) if is_last else _start_of_part_mark(text)
        for found in _MARK.finditer(text, at):
            mark, start, end = found[0], found.start(), found.end()
            if start >= settled:
                break
            self._add(text, at, start)
            at = start
            needed = _LONGEST_SPAN if self._in_span else 6 if mark == _SOLUTION_KEY else 2
            if end + needed > len(text) and not is_last:
                settled = start
                break
            if not self._obeyed(mark, text[start - 2 : start], text[end : end + needed]):
                self._add(text, start, end)
            at = end
        self._add(text, at, settled)
        self._rest = text[max(at, settled) - 2 :]
        if self._holds and not (is_last or self.ended_thinking):
            return ""
        passed, self._passed = self._shown[self._passed :], len(self._shown)
        return "".join(passed)

    def pass_unread(self, text: str) -> None:
        self._shown.append(text)

    def finish(self) -> str:
        return self.feed("", is_last=True)

    def _add(self, text: str, start: int, end: int) -> None:
        (self._hidden if self._hidden_by else self._shown).append(text[start:end])
        last_line = max(start, text.rfind("\n", start, end))
        for found in _BACKTICKS_OR_NEWLINE.finditer(text, last_line, end):
            if found[0] == "\n":
                self._in_span = False
            elif text[found.start() - 1] != "`":
                self._in_span = not self._in_span

    def _obeyed(self, mark: str, before: str, after: str) -> bool:
        if mark == _OWN_ENDS.get(self._hidden_by):
            self.ended_thinking |= self._hidden_by in _STARTS_OF_THINKING
            self._hidden_by = ""
            return True
        if mark in _ENDS_OF_THINKING:
            return not self._mentions_end(before, after) and self._end_thinking()
        if self._hidden_by or mark in _OWN_ENDS.values():
            return False
        if mark in _FENCES:
            self._in_fence, self._start_was_mentioned = not self._in_fence, False
            return False
        if self._mentions_start(mark, before, after):
            self._start_was_mentioned |= mark in _STARTS_OF_THINKING
            return False
        self._hidden_by = mark
        self.has_call |= mark in _STARTS_OF_CALLS
        return True

    def _end_thinking(self) -> bool:
        if self._hidden_by not in _STARTS_OF_THINKING:
            self._hidden = self._shown + self._hidden
            self._shown, self._passed, self.has_call = [], 0, False
            self.began_in_thinking, self._in_fence = True, False
        self._hidden_by, self.ended_thinking, self._in_span = "", True, False
        return True

    def _is_code(self, after: str) -> bool:
        return self._in_span and not self._hidden_by and bool(_SPAN_CLOSES.match(after))

    def _mentions_start(self, mark: str, before: str, after: str) -> bool:
        if mark == _SOLUTION_KEY:
            return not _GIVES_A_VALUE.match(after)
        is_a_word = bool(_MID_SENTENCE.match(before)) and not after[:1].isalnum()
        is_set_off = before.endswith(_QUOTES) or bool(_SET_IN_MARKDOWN.match(before + after))
        return is_a_word or is_set_off or self._in_fence or self._is_code(after)

    def _mentions_end(self, before: str, after: str) -> bool:
        """Takes more, since thinking can end on a quote or inside a fence that it left open."""
        is_quoted, goes_on = after.startswith(_QUOTES), _SENTENCE_GOES_ON.match(after)
        is_mid_sentence = _MID_SENTENCE.match(before)
        if self._start_was_mentioned and (
            is_quoted
            or goes_on
            or is_mid_sentence
            or self._in_fence
            or _SET_IN_MARKDOWN.match(before + after)
        ):
            return True
        is_a_word = bool(is_mid_sentence and goes_on)
        return is_a_word or (is_quoted and before.endswith(_QUOTES)) or self._is_code(after)


def filtered(text: str) -> TextFilter:
    whole = TextFilter()
    # Most replies have no mark, and looking for each is quicker than one pass of the pattern.
    if any(map(text.__contains__, _SIGNS_OF_MARKS)):
        whole.feed(text, is_last=True)
    else:
        whole.pass_unread(text)
    return whole


def shown_text(reply: JsonObject, words: str, needs_filter: NeedsFilter) -> str:
    """What a learner may see of a stored reply's words."""
    if reply.get(WITHHELD):
        return ""
    return filtered(words).shown if needs_filter(as_text(reply.get("api"))) else words


def _start_of_part_mark(text: str) -> int:
    starts = range(max(len(text) - _LONGEST_PART, 2), len(text))
    return next((start for start in starts if text[start:] in _PART_MARKS), len(text))

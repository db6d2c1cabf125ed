"""A copy of a file with some documents replaced, each in the style of what it replaces."""

import io
import json
import re
import shutil
from collections.abc import Callable, Iterator
from difflib import SequenceMatcher
from typing import Any, BinaryIO

_INDENT = re.compile(r"[\r\n]([ \t]*)\S")
_LINE_END = re.compile(r"\r\n|\r|\n")
_FIRST_COLON = re.compile(r'":( ?)')
_SURROGATE = re.compile("[\ud800-\udfff]")
_PADDING = "\ufeff \t\r\n"


def written_like(text: str, value: Any) -> str:
    """With the indent, spacing, escapes and line ends of `text`, and what stands around it."""
    old = text.strip(_PADDING)
    before, _, after = text.partition(old)
    indented, colon = _INDENT.search(old), _FIRST_COLON.search(old)
    space = colon[1] if colon else " "
    new = json.dumps(
        value,
        ensure_ascii=old.isascii(),
        indent=indented[1] if indented else None,
        separators=("," if indented else "," + space, ":" + space),
    )
    new = _SURROGATE.sub(lambda half: f"\\u{ord(half[0]):04x}", new)
    return before + new.replace("\n", _line_end_in(old)) + after


def _line_end_in(text: str) -> str:
    return found[0] if (found := _LINE_END.search(text)) else "\n"


class Rewriter:
    """Goes through the source once, so changes come in the order of their lines."""

    def __init__(self, source: BinaryIO, target: BinaryIO) -> None:
        self._source, self._target = source, target
        head = source.read(4)
        source.seek(0)
        encoding = json.detect_encoding(head).removesuffix("-sig")
        if encoding in ("utf-16", "utf-32"):
            # So that the byte-order mark is text like any other, and the order stays.
            encoding += "-le" if head.startswith(b"\xff") else "-be"
        self._codec = encoding, "surrogateescape" if encoding == "utf-8" else "surrogatepass"
        self._text = io.TextIOWrapper(source, *self._codec, newline="")
        self._lines_read = self._bytes_read = 0
        self._line_end = "\n"

    def replace_all(self, document: Any) -> None:
        self._write(written_like(self._counted(self._text.read()), document))

    def replace_line(self, number: int, document: Any) -> None:
        self._write(written_like(self._line(number), document))

    def replace_messages(self, numbers: tuple[int, ...], old: list[Any], new: list[Any]) -> None:
        """`old` has one message a line, at these numbers."""
        style = ""
        for number, kept, added in _edits(numbers, old, new):
            line = self._line(number)
            body = line.lstrip("\ufeff")
            style = body.strip(_PADDING) or style
            texts = [written_like(style, message) + self._line_end for message in added]
            if kept:
                is_open = texts and not body.endswith(("\r", "\n"))
                texts.insert(0, body + self._line_end if is_open else body)
            self._write(line.removesuffix(body) + "".join(texts))

    def finish(self) -> None:
        self._text.detach()
        self._source.seek(self._bytes_read)
        shutil.copyfileobj(self._source, self._target)

    def _line(self, number: int) -> str:
        """Copies the lines before it."""
        while True:
            line = self._counted(self._text.readline())
            self._lines_read += 1
            if self._lines_read == 1:
                self._line_end = _line_end_in(line)
            if self._lines_read == number:
                return line
            self._write(line)

    def _counted(self, text: str) -> str:
        self._bytes_read += len(text.encode(*self._codec))
        return text

    def _write(self, text: str) -> None:
        self._target.write(text.encode(*self._codec))


def _edits(
    numbers: tuple[int, ...], old: list[Any], new: list[Any]
) -> Iterator[tuple[int, bool, list[Any]]]:
    """For each line: whether it stays, and the messages that come after it or in its place."""
    spelled: Callable[[Any], str] = json.JSONEncoder(sort_keys=True).encode
    matcher = SequenceMatcher(None, list(map(spelled, old)), list(map(spelled, new)))
    stays, after = [True] * len(old), [list[Any]() for _ in old]
    for tag, start, end, first, last in matcher.get_opcodes():
        if tag == "equal":
            if not stays[start]:
                after[start].append(old[start])
            continue
        # What goes before the first line takes its place.
        stays[start : end or 1] = [False] * ((end or 1) - start)
        after[max(end - 1, 0)] += new[first:last]
    return zip(numbers, stays, after, strict=True)

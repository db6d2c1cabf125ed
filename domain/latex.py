"""LaTeX that JSON has eaten: with one backslash, `\\frac` is a form feed and `rac`."""

import re
from typing import Any

from .values import as_list, as_object

_ESCAPES = {"\b": "b", "\f": "f", "\n": "n", "\r": "r", "\t": "t"}
_MAY_BE_EATEN = re.compile(r"[\b\f\n\r\t][A-Za-z]")
# Tabs and line breaks have honest uses, so outside formulas only what is no word counts.
_ANYWHERE = re.compile(
    r"[\b\f][A-Za-z]+|\r(?:ight\w*|ho|angle|floor|ceil|m)\b|\nabla\b"
    r"|\t(?:imes|heta|riangle|herefore)(?![a-z])|\t(?:ext[a-z]{0,4}|frac|ilde)(?=\{)"
)
_DISPLAYED = re.compile(r"\$\$(.{1,500}?)\$\$|\\\[(.{1,500}?)\\\]", re.DOTALL)
_IN_DISPLAY = re.compile(r"\n(?:eq|otin|leq|geq|mid|eg)(?![a-z])|\t(?:anh?|au|o)(?![a-z])")
# As in Pandoc, a price is no formula: there is no space inside either sign, and no digit after.
_INLINE = re.compile(
    r"(?<![$\w])\$(?![ $])([^$]{1,200})(?<=\S)\$(?![$\w])|\\\((.{1,200}?)\\\)", re.S
)
_IN_LINE = re.compile(r"\n(?:eq?|u|otin|leq|geq|mid|eg)(?![a-z])|\t(?:anh?|au|op?)(?![a-z])")


def eaten_command(value: Any) -> str | None:
    """The first such command in any text of a JSON value, as the model meant it."""
    if type(value) is not str:
        inner = map(eaten_command, as_list(value) or as_object(value).values())
        return next(filter(None, inner), None)
    if not _MAY_BE_EATEN.search(value):
        return None
    found = _ANYWHERE.search(value)
    for formula, command in ((_DISPLAYED, _IN_DISPLAY), (_INLINE, _IN_LINE)):
        for match in formula.finditer(value):
            found = found or command.search(match[1] or match[2])
    if found is None:
        return None
    eaten = found[0]
    return f"\\{_ESCAPES[eaten[0]]}{eaten[1:30]}"

"""A tutor's Markdown and LaTeX, made readable in a terminal. What is not known stays as it is."""

import re

_MARKUP = re.compile(
    r"```[\s\S]*?```|`[^`\n]+`"
    r"|\$\$(?P<display>[\s\S]+?)\$\$|\\[(\[](?P<bracketed>[\s\S]+?)\\[)\]]"
    # Not prices, and not `$HOME/$USER`.
    r"|\$(?=\S)(?P<inline>[^$`\n]*[^$`\s/:])\$(?![\dA-Z_{])"
    # Not the powers in `x**2 + y**2`.
    r"|(?<![\w)\]])\*\*(?=[\w$`])(?P<bold>.+?)(?<=\S)\*\*(?![\w(])"
)
_OPENING = re.compile(r"[$`]|(?<![\w)\]])\*\*|\\[(\[]")
# Next to one of these, a fraction or a root needs brackets to show where it ends.
_FACTOR_AFTER = r"(?=([\w(\\√^{]?))"
_SYMBOLS = {
    "times": "\u00d7",
    "div": "÷",
    "cdot": "·",
    "pm": "±",
    "le": "≤",
    "leq": "≤",
    "ge": "≥",
    "geq": "≥",
    "ne": "≠",
    "neq": "≠",
    "approx": "≈",
    "pi": "π",
    "theta": "θ",
    "infty": "∞",
    "left": "",
    "right": "",
    "%": "%",
    ",": " ",
}
# Not a matrix or cases, whose brackets are part of the meaning.
_ROWS = re.compile(
    r"\\begin\{(?:array\}\{[lcr ]*|align(?:ed|\*)?)\}((?:(?!\\begin).)*?)\\end\{[a-z*]+\}",
    re.DOTALL,
)
_SUPERSCRIPTS = str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹")


def plain_text(text: str) -> str:
    return _MARKUP.sub(_plain, text)


def settled(text: str) -> int:
    """How much of a text that is still arriving ends outside all code, maths and bold type."""
    end = max(text.rfind(" "), text.rfind("\n")) + 1
    rest = _MARKUP.sub("", text[:end])
    is_open = "```" in rest or _OPENING.search(rest.rpartition("\n\n")[2])
    return 0 if is_open else end


def _plain(found: re.Match[str]) -> str:
    if found.lastgroup is None:
        return found[0]
    inside = found[found.lastgroup]
    return plain_text(inside) if found.lastgroup == "bold" else _plain_maths(inside)


def _plain_maths(maths: str) -> str:
    maths = re.sub(r"\^\{?\\circ\}?", "°", maths)
    maths = re.sub(r"\\([a-z]+|[%,])", lambda m: _SYMBOLS.get(m[1], m[0]), maths)
    maths = re.sub(r"\s*\\tag\{([^{}]*)\}", r"    (\1)", _ROWS.sub(_in_rows, maths))
    before = ""
    # From the innermost braces outwards.
    while maths != before:
        before = maths
        maths = re.sub(r"\^(?:(\d)|\{(\d+)\})", _raised, maths)
        maths = re.sub(r"\\text\{([^{}]*)\}", r"\1", maths)
        maths = re.sub(r"\\sqrt\{([^{}]*)\}" + _FACTOR_AFTER, _root, maths)
        maths = re.sub(r"\\[dt]?frac\{([^{}]*)\}\{([^{}]*)\}" + _FACTOR_AFTER, _fraction, maths)
    return maths


def _in_rows(found: re.Match[str]) -> str:
    rows = found[1].replace(r"\hline", r"\\ ---- \\").replace("&", " ").split(r"\\")
    return "\n".join(" ".join(row.split()) for row in rows if row.strip())


def _raised(power: re.Match[str]) -> str:
    return (power[1] or power[2]).translate(_SUPERSCRIPTS)


def _root(found: re.Match[str]) -> str:
    term, factor = found.groups()
    return f"√({term})" if factor else f"√{_grouped(term)}"


def _fraction(found: re.Match[str]) -> str:
    above, below, factor = found.groups()
    fraction, before = f"{_grouped(above)}/{_grouped(below)}", found.string[: found.start()][-1:]
    if factor or re.match(r"[^\W0-9]|[)^/]", before):
        fraction = f"({fraction})"
    return f" {fraction}" if before.isdecimal() else fraction


def _grouped(term: str) -> str:
    return term if re.fullmatch(r"[\d.]+|\w", term) else f"({term})"

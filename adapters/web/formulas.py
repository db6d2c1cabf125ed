"""Finding the formulas in a text that may also hold prices and code."""

import re

from markdown_it.rules_inline import StateInline

# Noncharacters, which Unicode sets aside for a program's own use.
_SHIELDED = str.maketrans("|\n", "\ufdd0\ufdd1")
_UNSHIELDED = str.maketrans("\ufdd0\ufdd1", "|\n")
# A formula ends before the next opener, which keeps a search linear, and before any code span.
_FORMULAS = r"""(?<!\\) (?:
        \$\$ (?P<display> (?: \\. | [^\\$`] | \$(?!\$) )++ ) \$\$
      | \\\[ (?P<bracketed> (?: \\[^][] | [^\\] )++ ) \\\]
      | (?P<environment> \\begin\{ (?P<name> [a-zA-Z]+\*? ) \}
            (?: (?! \\(?:begin|end)\{(?P=name)\} ) [^`] ){0,2000}+ \\end\{(?P=name)\} )
      | \\\( (?P<inline> (?: \\[^()] | [^\\] )++ ) \\\)
      | \$` (?P<quoted> [^`$\n]++ ) `\$
      | (?<!\d) \$ (?P<dollars> (?: \\. | [^\\$`] )++ ) \$ (?!\d)
      | (?P<bare> \\(?:boxed|[dt]?frac|sqrt)
            (?: \{ (?: [^{}\n] | \{ (?: [^{}\n] | \{[^{}\n]*+\} )*+ \} )*+ \} )+ )
    )"""
_CODE = r"""(?P<code>
        ^[ >]*+ (?P<fence> ```++(?![^\n]*`) | ~~~++ ) .*? (?: \n[ >]*+ (?P=fence) | \Z )
      | (?<!`) (?P<ticks> `++ ) [^\n]{1,500}? (?<!`) (?P=ticks) (?!`)
    )"""
_FORMULA = re.compile(_FORMULAS, re.DOTALL | re.VERBOSE)
_CODE_OR_FORMULA = re.compile(f"{_CODE} | {_FORMULAS}", re.DOTALL | re.MULTILINE | re.VERBOSE)
_DISPLAYED = ("display", "bracketed", "environment")
_NOTATION = re.compile(r"[\\^_=+]")
# An amount and then a word, as in "$10, or 5$".
_PRICE_IN_A_SENTENCE = re.compile(r"\d[\d.,]* \(?(?:or|and|to|for|per|in|[^\W\d]{4,})\b")
_BLANK_LINE = re.compile(r"\n[ >\t\r]*\n")
_WORDS_FIRST = re.compile(r" *[^\W\d]{2,} ")
_QUOTE_MARKS = re.compile(r"(?: *>)*")


def formula_rule(state: StateInline, silent: bool) -> bool:
    found = _FORMULA.match(state.src, state.pos, state.posMax)
    if not found or not _is_maths(found):
        return False
    if not silent:
        kind = "math_block" if found.lastgroup in _DISPLAYED else "math_inline"
        state.push(kind, "math", 0).content = found[found.lastindex or 0]
    state.pos = found.end()
    return True


def shield(text: str) -> str:
    """Makes each formula one line with no bars, so that Markdown finds no list or cell in it."""
    pieces: list[str] = []
    done = start = 0
    while found := _CODE_OR_FORMULA.search(text, start):
        if found["code"]:
            start = found.end()
        elif _is_maths(found) and _holds_together(found):
            line = text.rfind("\n", 0, found.start()) + 1
            marks = _QUOTE_MARKS.match(text, line)
            formula = found[0].replace(f"\n{marks[0] if marks else ''}", "\n")
            pieces += text[done : found.start()], formula.translate(_SHIELDED)
            done = start = found.end()
        else:
            # What looked like its end may open the next.
            start = found.start() + 2
    return "".join(pieces) + text[done:]


def unshield(text: str) -> str:
    return text.translate(_UNSHIELDED)


def _holds_together(found: re.Match[str]) -> bool:
    """A stray opener must not swallow the lines or paragraphs after it."""
    body = found[found.lastindex or 0]
    if found["dollars"] and "\n" in body:
        return body.lstrip().startswith("\\") or "\\begin" in body
    return not (_BLANK_LINE.search(body) and _WORDS_FIRST.match(body))


def _is_maths(found: re.Match[str]) -> bool:
    """Only single dollars leave a doubt."""
    if found["dollars"] is None:
        return True
    body = unshield(found["dollars"])
    if body[0].isspace() != body[-1].isspace() or body[0] == ")":
        return False
    is_doubtful = body[0].isspace() or _PRICE_IN_A_SENTENCE.match(body)
    return not is_doubtful or bool(_NOTATION.search(body))

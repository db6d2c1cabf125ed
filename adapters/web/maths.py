"""LaTeX as MathML, which browsers typeset themselves."""

import re
from html import escape, unescape
from xml.etree.ElementTree import Element, SubElement, tostring

from latex2mathml.converter import convert_to_element

MAX_FORMULA_LENGTH = 2000
# A macro that uses itself twice doubles the work at every level.
_DEFINES_A_MACRO = re.compile(r"\\(def|newcommand|newenvironment|DeclareMathOperator)(?![a-zA-Z])")
# Noncharacters, which carry through the converter what it would drop or misplace.
_RULE, _TAG = "\ufdd2", "\ufdd3"
_REWRITES = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        # Common in models' replies, and unknown to the converter or numbered by it.
        (r"\\(?:begin|end)\{(?:equation|displaymath)\*?\}|\\label\{[^{}]*\}", ""),
        (r"(\\begin\{align(?:ed)?at\*?\})\{\d+\}", r"\1"),
        (r"(\\(?:begin|end))\{(?:align(?:ed)?(?:at)?|eqnarray)\*?\}", r"\1{align*}"),
        (r"(\\(?:begin|end))\{(?:gather(?:ed)?|multline)\*?\}", r"\1{matrix}"),
        (r"(\\(?:begin|end))\{dcases\}", r"\1{cases}"),
        (r"(\\(?:begin|end))\{tabular\}", r"\1{array}"),
        (r"@\{[^{}]*\}", ""),
        (r"\\enclose\{longdiv\}\{", r"\\overline{)"),
        (r"\\rule(\{[^{}]*\})\{[^{}]*\}", r"\\underline{\\hspace\1}"),
        (r"\\not *=", r"\\neq "),
        # Within a number these are no operators, and take no space.
        (r"(?<=\d)(?:\{(,)\}|(\.)(?=\\))", r"\\text{\1\2}"),
        (r"(\\\\)\[-?[\d.]+ ?[a-z]{2}\]", r"\1"),
        # To LaTeX it starts a comment, which would quietly drop the rest of "15% of 80".
        (r"(?<!\\)%", r"\\%"),
        (r"\\h(?:dash)?line(?![a-zA-Z])", r"\\cline{1-999}"),
        (r"\\cline\{(\d+-\d+)\}", rf"\\text{{{_RULE}\1}}"),
        (r"\\tag\{([^{}]*)\}", r"\\tag*{(\1)}"),
        (r"\\tag\*\{", rf"\\text{{{_TAG}"),
    )
]
_MATHS_IN_TEXT = re.compile(r"\\text\{[^{}]*\$[^{}]*\}")
_INNER_MATHS = re.compile(r"(?<!\\)\$([^$]+)(?<!\\)\$")
_CHARACTER_REFERENCE = re.compile(r"&#x[0-9A-Fa-f]+;")
_ESCAPED_IN_TEXT = re.compile(r"\\([%$&#_])")
_BEFORE_A_SIGN = frozenset("=<>≤≥≠≈([,+·÷\N{MULTIPLICATION SIGN}\N{MINUS SIGN}")
_BEFORE_A_BREAK = _BEFORE_A_SIGN - set("([,") | set("⇒⟹→⇔⟺")
# So many characters fit on a line of any phone.
_SHORT = 16


def mathml(latex: str, *, display: bool) -> str:
    """A formula that cannot be typeset is shown as its source. Attributes still need cleaning."""
    source = f"<code>{escape(latex)}</code>"
    if len(latex) > MAX_FORMULA_LENGTH or _DEFINES_A_MACRO.search(latex):
        return source
    for pattern, replacement in _REWRITES:
        latex = pattern.sub(replacement, latex)
    latex = _MATHS_IN_TEXT.sub(lambda text: _INNER_MATHS.sub(r"}\1\\text{", text[0]), latex)
    kind = "block" if display else "inline"
    try:
        formula = convert_to_element(latex, display=kind)
        # The library's own serialiser unescapes all text, which would turn `\text{<b>}` into a tag.
        for element in formula.iter():
            element.text = _CHARACTER_REFERENCE.sub(lambda m: unescape(m[0]), element.text or "")
            if element.tag == "mtext":
                element.text = _ESCAPED_IN_TEXT.sub(r"\1", element.text)
        for table in list(formula.iter("mtable")):
            _rule_table(table)
        _place_tags(formula[0])
        _draw_bars(formula)
        _space_operators(formula)
        pieces = "".join(tostring(piece, encoding="unicode") for piece in _pieces(formula))
    except Exception:  # Its errors share no base class, and include IndexError and StopIteration.
        return source
    # A rule outside any table has nothing to be drawn across.
    if _RULE in pieces:
        return source
    return f'<span data-formula="{kind}">{pieces}</span>'


def _take(mark: str, parent: Element) -> list[str]:
    """Removes the children that carry this mark, and gives their texts."""
    marked = [child for child in parent if (child.text or "").startswith(mark)]
    for child in marked:
        parent.remove(child)
    return [(child.text or "")[1:] for child in marked]


def _rule_table(table: Element) -> None:
    """Browsers ignore MathML's own `rowlines` and `columnlines`, so cells are marked for CSS."""
    column_lines = table.get("columnlines", "").split()
    width = max(map(len, table), default=0)
    for row in list(table):
        rules = [rule for cell in row for rule in _take(_RULE, cell)]
        cells, side = row, "data-line-above"
        if rules and len(table) > 1 and row is table[-1] and not any(map(len, row)):
            table.remove(row)
            cells, side = table[-1], "data-line-under"
        cells.extend([Element("mtd") for _ in range(width - len(cells))])
        for rule in rules:
            first, last = map(int, rule.split("-"))
            for cell in cells[first - 1 : last]:
                cell.set(side, "")
        for cell, line in zip(row, column_lines, strict=False):
            if line == "solid":
                cell.set("data-line-after", "")
        for tag in [tag for cell in row for tag in _take(_TAG, cell)]:
            SubElement(row, "mtd").extend(_tag(tag))


def _draw_bars(formula: Element) -> None:
    """Few fonts can stretch a bar, and one over part of 0.142857 makes another number."""
    for tag, side in (("mover", "data-line-above"), ("munder", "data-line-under")):
        for barred in list(formula.iter(tag)):
            if barred[-1].text == "\N{HORIZONTAL BAR}":
                barred.remove(barred[-1])
                barred.tag, barred.attrib = "mrow", {side: ""}


def _place_tags(row: Element) -> None:
    for tag in [tag for parent in list(row.iter()) for tag in _take(_TAG, parent)]:
        row.extend(_tag(tag))


def _tag(text: str) -> list[Element]:
    tag = Element("mtext")
    tag.text = text
    return [Element("mspace", width="2em"), tag]


def _pieces(formula: Element) -> list[Element]:
    """Browsers never wrap MathML, so a long formula is cut after its operators, as TeX would."""
    if len("".join(formula.itertext())) <= _SHORT:
        return [formula]
    row = formula[0]
    while len(row) == 1 and row[0].tag == "mrow":
        row = row[0]
    pieces = [Element("math", formula.attrib)]
    depth = length = 0
    for element in row:
        pieces[-1].append(element)
        sign = element.text if element.tag == "mo" else None
        depth += (sign in ("(", "[")) - (sign in (")", "]"))
        is_between = sign in _BEFORE_A_BREAK and length > 0 and element.get("form") != "prefix"
        length += len("".join(element.itertext()))
        if is_between and element is not row[-1] and (depth <= 0 or length > _SHORT):
            element.set("form", "infix")
            pieces.append(Element("math", formula.attrib))
            length = 0
    return pieces


def _space_operators(formula: Element) -> None:
    """The converter takes some operators for letters, and every minus for a subtraction."""
    for parent in formula.iter():
        follows_an_operator = False
        for element in parent:
            text = element.text or ""
            if element.tag == "mi" and text in ("±", "∓", ":"):
                element.tag = "mo"
            elif element.tag == "mi" and len(text) > 1 and text.isalpha():
                element.tag = "mo"
                element.attrib.update(lspace="0.1em", rspace="0.15em")
            if follows_an_operator and text in ("\N{MINUS SIGN}", "±"):
                element.set("form", "prefix")
            follows_an_operator = element.tag == "mo" and text in _BEFORE_A_SIGN

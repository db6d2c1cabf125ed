"""Whether a typed answer equals an accepted one."""

import re
import unicodedata
from collections.abc import Iterable
from fractions import Fraction
from itertools import dropwhile
from typing import NamedTuple

# Nothing longer is an answer, and this bounds the cost of every pattern below.
LONGEST_ANSWER = 200

_REWRITES = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"\\[()\[\]]|\\left|\\right|\\?\$|[£€`]", ""),
        (r"\\[,;! ]", " "),
        (r"\\(?:text|mathrm|boxed)\{([^{}]*(?:\{[^{}]*\}[^{}]*)*)\}", r"\1"),
        (r"\\[dt]?frac\{([\w.-]+)\}\{([\w.-]+)\}", r" \1/\2"),
        (r"\\[dt]?frac(\d)(\d)", r" \1/\2"),
        (r"^\*\*(.+)\*\*$", r"\1"),
        (r"\*\*|(?<=m)(?=[23]$)", "^"),
        (r"\b(?:square|sq\.?) ([a-z]+)", r"\1^2"),
        (r"\bcubic ([a-z]+)", r"\1^3"),
        (r" squared\b", "^2"),
        (r" cubed\b", "^3"),
        (r"[-=]>|[→⇒∴]", " so "),
        (r"\\leq?\b|≤", "<="),
        (r"\\geq?\b|≥", ">="),
        (r"\\cdot|\\times|[\u00d7\u00b7]|(?<=\d) x (?=\d)", "*"),
        (r"[\u2212\u2013]|\b(?:minus|negative) ", "-"),
        (r"[\u2044\u00f7]| over | out of | in (?=\d)", "/"),
        (r"\\%|\bper ?cent\b", "%"),
        (r"\^\{?\\circ\}?|\bdegrees?\b", "°"),
        (r"\\(?=pi)|[{}]", ""),
        ("π", "pi"),
        (r"\s*/\s*", "/"),
        (r"[\s.!?]+$", ""),
    )
]
_LEAD_IN = re.compile(
    r"^.*(?:\b(?:is|are|get|got|equals|it(?:['\u2019]?s)?|think|so|maybe|answer)\b:?)"
)
_DENIAL = re.compile(r"\b(?:not|never|dont|isnt)\b|n['\u2019]t\b")
# A reason, or a word that adds nothing. One that gives a direction is for the deck to list.
_AFTERWORD = re.compile(r",? (?:(?:because|since)\b.*|(?:i think|chance|high|long|tall|wide)$)")
_REASON_LINE = re.compile(r"\nbecause\b.*\Z", re.IGNORECASE)
_NAME = re.compile(r"[^\W\d]+\d?(?:\(.*\))?")
_VARIABLE = re.compile(r"\d[a-z]|(?<![a-z])[a-z](?![a-z])")
_EQUALS = re.compile("(?<![<>!])=")
_VULGAR_FRACTION = re.compile("[¼-¾⅐-⅞]")
_SUPERSCRIPT = re.compile("[⁰¹²³⁴-⁹]+")
_LIST_SEPARATOR = re.compile(r",? (?:and|or) |;|, |,(?=-|\d*[a-z] ?=)| & ")
_NUMBER = re.compile(
    r"(?P<sign>[-+]?) *(?:(?:(?P<whole>\d+) +)?(?P<above>\d+)/(?P<below>-?\d+)"
    r"|(?P<grouped>[1-9]\d{0,2}(?:[, ]\d{3})+(?:\.\d+)?)(?!\d)|(?P<decimal>\d*[.,]?\d+))"
    r"(?: (?P<scale>hundred|thousand|(?:m|b|tr)illion)\b)?(?P<unit>.*)",
    re.ASCII,
)
_COUNTING_WORDS = "zero one two three four five six seven eight nine ten eleven twelve"
_WORDS = {word: str(number) for number, word in enumerate(_COUNTING_WORDS.split())}
_SCALES = {
    "hundred": 100,
    "thousand": 10**3,
    "million": 10**6,
    "billion": 10**9,
    "trillion": 10**12,
}
_ORDINAL = "(?:four|fif|six|seven|eigh|nin|ten|twelf|hundred|thousand)th"
# What follows the number in `6xy`, `2 pi` or `3 fifths` is part of the value, so it cannot be left
# out. A unit is a known symbol, or words after a space.
_UNIT = re.compile(
    r"(?: ?(?:[%°sh]|[kcm]?[mgl]|deg|min)"
    rf"|(?: (?!(?:pi|sqrt|root|dozen|half|halves|thirds?|quarters?)\b|{_ORDINAL})[a-z]{{2,}})+)"
    r"(?:\^[23]|/[a-z]+)?"
)


class _Quantity(NamedTuple):
    number: Fraction
    unit: str

    @property
    def value(self) -> "_Quantity":
        return _Quantity(self.number / 100, "") if self.unit == "%" else self


class _Part(NamedTuple):
    name: str
    value: str
    # Like `3x = 15`, it gives the value of something other than the unknown.
    is_working: bool


def is_accepted(typed: str, accepted: Iterable[str], *, exact: bool = False) -> bool:
    """Judges the last line, so working may come first. With `exact`, 6/8 is not 3/4."""
    readings = _readings(typed)
    return any(
        _match_up(given, _parts(_normal(answer)), exact=exact)
        for answer in accepted
        for given in readings
    )


def is_readable(typed: str, accepted: Iterable[str]) -> bool:
    """Where numbers are asked for, whether it gives some, right or wrong."""
    if not any(_are_numbers(_parts(_normal(answer))) for answer in accepted):
        return True
    return any(map(_are_numbers, _readings(typed)))


def _are_numbers(parts: list[_Part]) -> bool:
    return all(_quantity(part.value) and not part.is_working for part in parts)


def _readings(typed: str) -> list[list[_Part]]:
    """The last line as it stands, and without the words and the working around its answer."""
    last_line = _REASON_LINE.sub("", typed.strip()).rpartition("\n")[2]
    if len(last_line) > LONGEST_ANSWER:
        return []
    text = _normal(last_line)
    core = _AFTERWORD.sub("", text)
    parts = _parts(core if _DENIAL.search(core) else _LEAD_IN.sub("", core))
    return [_parts(text), list(dropwhile(lambda part: part.is_working, parts)) or parts]


def _normal(answer: str) -> str:
    text = _VULGAR_FRACTION.sub(r" \g<0>", _SUPERSCRIPT.sub(r"^\g<0>", answer))
    text = " ".join(unicodedata.normalize("NFKC", text).casefold().split())
    for pattern, replacement in _REWRITES:
        text = pattern.sub(replacement, text)
    return text


def _parts(text: str) -> list[_Part]:
    """The name, if any, and the value of each part of an answer such as `x = 2 or x = 3`."""
    parts: list[_Part] = []
    # The order within brackets matters.
    for part in [text] if "(" in text else _LIST_SEPARATOR.split(text):
        sides = [side.strip() for side in _EQUALS.split(part)]
        if len(sides[-1]) == 1 and sides[-1].isalpha() and not sides[0].isalpha():
            sides.reverse()
        name, value = sides[0] if len(sides) > 1 else "", sides[-1]
        is_working = bool(_VARIABLE.search(name)) and not _NAME.fullmatch(_squeezed(name))
        parts.append(_Part(_squeezed(name), _WORDS.get(value, value), is_working))
    return parts


def _match_up(given: list[_Part], wanted: list[_Part], *, exact: bool) -> bool:
    if len(given) == 1 < len(wanted):
        # Where a list is asked for, the comma in `-3,4` is not a decimal one.
        given = [given[0]._replace(value=value) for value in given[0].value.split(",")]
    # `5` will do for `x = 5`, but `1, 2` says too little for `x = 1, y = 2`.
    has_one_name = len({part.name for part in wanted}) == 1
    left = list(wanted)
    for name, value, is_working in given:
        names = (name,) if is_working else (name, "")
        named = (w for w in left if w.name in names or (has_one_name and not name))
        equal = next((w for w in named if _are_equal(value, w.value, exact=exact)), None)
        if equal is None:
            return False
        left.remove(equal)
    return not left


def _are_equal(given: str, wanted: str, *, exact: bool) -> bool:
    ours, theirs = _quantity(wanted), _quantity(given)
    if exact or ours is None or theirs is None:
        return _squeezed(given) == _squeezed(wanted)
    return theirs.value == ours.value or theirs == _Quantity(ours.number, "")


def _squeezed(text: str) -> str:
    # Between two digits a space or a star means something.
    return re.sub(r"(?<!\d)[ *]+|[ *]+(?![\d *])", "", text)


def _quantity(text: str) -> _Quantity | None:
    found = _NUMBER.fullmatch(text)
    if found is None:
        return None
    unit = found["unit"]
    if unit and not _UNIT.fullmatch(unit):
        return None
    if found["above"]:
        if not int(found["below"]):
            return None
        number = int(found["whole"] or 0) + Fraction(int(found["above"]), int(found["below"]))
    elif found["grouped"]:
        number = Fraction(re.sub("[, ]", "", found["grouped"]))
    else:
        number = Fraction(found["decimal"].replace(",", "."))
    number *= _SCALES.get(found["scale"], 1)
    return _Quantity(-number if found["sign"] == "-" else number, unit.strip())

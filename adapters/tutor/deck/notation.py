"""The many ways to write a number, a unit or a sign, brought to one."""

import re
import unicodedata
from fractions import Fraction
from typing import NamedTuple

_SMALL = """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen
    fifteen sixteen seventeen eighteen nineteen"""
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_PARTS = "half third quarter fifth sixth seventh eighth ninth tenth eleventh twelfth"
_COUNTS = {word: n for n, word in enumerate(_SMALL.split())} | {
    word: 10 * n for n, word in enumerate(_TENS.split(), 2)
}
_DENOMINATORS = {word: n for n, word in enumerate(_PARTS.split(), 2)} | {"halve": 2, "fourth": 4}
_SCALES = {
    "hundred": 100,
    "thousand": 10**3,
    "million": 10**6,
    "billion": 10**9,
    "trillion": 10**12,
}
_BELOW_100 = rf"(?:(?:{_TENS.replace(' ', '|')})[ -](?=[a-z]))?(?:{'|'.join(_COUNTS)})\b"
_SPELLED = re.compile(rf"\b(?:{_BELOW_100} hundred (?:and )?)?{_BELOW_100}")
_SPELLED_PARTS = re.compile(rf"\b(\d+|an?)[ -]({'|'.join(_DENOMINATORS)})s?\b")
# Each symbol's names, as a pattern. A plural is the same unit.
_UNITS = {
    **{
        prefix + symbol: f"{spelled}(?:{name})"
        for prefix, spelled in (("", ""), ("k", "kilo"), ("c", "centi"), ("m", "milli"))
        for symbol, name in (("m", "metre|meter"), ("g", "gram|gramme"), ("l", "litre|liter"))
    },
    "s": "sec|second",
    "min": "minute",
    "h": "hr|hour",
    "°": "deg|degree",
    "inch": "inche",
    "ft": "foot|feet",
    "yd": "yard",
    "mi": "mile",
    "lb": "pound",
    "eur": "euro",
    "usd": "dollar",
    "gbp": "quid",
    "mph": "mi/h",
    "km/h": "kph|kmh",
}
_UNIT_NAMES = [
    # The plural of a one-letter symbol would be another: ms is not m.
    (re.compile(f"(?:{name})s?|{symbol}{'s?' * (len(symbol) > 1)}"), symbol)
    for symbol, name in _UNITS.items()
]
CURRENCIES = {"$": "usd", "€": "eur", "£": "gbp"}
# LaTeX's pair of dollar signs. Those in `$72 / 0.8 = $90` and `72$ / 0.8 = 90$` are no such pair.
_MATHS = re.compile(r"(?<![\\\d])\$\$?((?:\\.|[^$\\])+)\$\$?(?!\d)")
_AMOUNT = r"\d+(?:[.,/]\d+| \d{3}\b)*(?: (?:hundred|thousand|(?:m|b|tr)illion)\b)?"
# Inside a sum the sign is only dropped, so that the sum still reads as one.
_MONEY = re.compile(
    rf"(?>\\?(?P<before>[$€£]) ?(?P<amount>[-\u2212]?\.?{_AMOUNT})|(?<=\d) ?\\?(?P<after>[$€£]))"
    r"(?![\w%]| ?(?:[-+*/^\u00d7\u00f7\u00b7\u2212]|\\(?:times|div|cdot)|(?:x|over|per|out)\b))"
)
_VULGAR_FRACTION = re.compile("[¼-¾⅐-⅞]")
_SUPERSCRIPT = re.compile("[⁰¹²³⁴-⁹⁻]+")
_REWRITES = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"\\[()\[\]]|\\left|\\right|\\?\$|[£€`\"“”]|[:;]-?[)d](?!\S)", ""),
        (r"\\[,;! ]", " "),
        (r"\\(?:text|mathrm|boxed)\{([^{}]*(?:\{[^{}]*\}[^{}]*)*)\}", r"\1"),
        (r"(?<=-)\\[dt]?frac\{([\w.]+)\}\{([\w.-]+)\}", r"\1/\2"),
        (r"\\[dt]?frac\{([\w.-]+)\}\{([\w.-]+)\}", r" \1/\2"),
        (r"\\[dt]?frac\{([^{}]+)\}\{([^{}]+)\}", r"(\1)/(\2)"),
        (r"\\[dt]?frac(\d)(\d)", r" \1/\2"),
        (r"\\sqrt\{([^{}]+)\}|√ ?([\w.]+)", r"sqrt(\1\2)"),
        ("√", "sqrt"),
        (r"\b(?:(?:square )?root (?:of )?|sqrt ?)(\d+)", r"sqrt(\1)"),
        (r"(?<=\d)e\+?(-?\d+)\b", r"*10^\1"),
        (r"(?:°|\bdegrees?) ?(?:(c)(?:elsius)?|(f)(?:ahrenheit)?)\b", r"°\1\2"),
        (r"(?<=[a-z]) an? (?=hour|minute|second)", "/"),
        (r"(?<!\S)\*\*(\S.*?)\*\*(?![\w(])", r"\1"),
        (r"\*\*|(?<=m)(?=[23]\b)", "^"),
        (r"(?<=\d) ?(?:square|sq\.?) (?!root)([a-z]+)", r" \1^2"),
        (r"(?<=\d) cubic ([a-z]+)", r" \1^3"),
        (r" (?:squared|sq)\b", "^2"),
        (r" cubed\b", "^3"),
        (r"[-=]+>|[→⇒∴]|\\(?:rightarrow|implies|therefore)", " so "),
        (r"\\leq?\b|≤", "<="),
        (r"\\geq?\b|≥", ">="),
        (r"\\approx|\\in\b|[≈~∈]|\b(?:is )?equals?(?: to)?\b", "="),
        (r"\\pm|\+/?-(?= ?\d)|\bplus or minus\b", "±"),
        (r"\\cdot|\\times|[\u00d7\u00b7]|(?<=\d) x (?=\d)|(?<=\d)x(?=\d)", "*"),
        (r"[\u2212\u2013\u2014]|\b(?:minus|negative) ", "-"),
        (
            r"[\u2044\u00f7]|\\div| over | per (?!cent)|(?<=\d)(?: chances?)? (?:out of|in) (?=\d)",
            "/",
        ),
        (r"\\%|\bper ?cent\b", "%"),
        (r"\^\{?\\circ\}?", "°"),
        (r"\\(?=pi)|\\?[{}]", ""),
        ("π", "pi"),
        (r"\s*/\s*", "/"),
        (r"(?<=\d)(/\d+)(?:th|rd)s?\b", r"\1"),
        (r"(?<=\d) and (?=\d+/\d)", " "),
        (r"(?<=\d) point (?=\d)", "."),
        (r"(?<=\d)\.{2,}|[\s.!?]+$", ""),
    )
]
NUMBER = re.compile(
    r"(?:(?P<sign>[-+]) *)?(?:(?:(?P<whole>\d+) +)?(?P<above>\d+)/(?P<below>-?\d+)"
    r"|(?P<grouped>[1-9]\d{0,2}(?:[, ]\d{3})+(?:\.\d+)?)(?!\d)|(?P<decimal>\d*[.,]?\d+))"
    r"(?: (?P<scale>hundred|thousand|(?:m|b|tr)illion)\b)?",
    re.ASCII,
)


class Quantity(NamedTuple):
    number: Fraction
    unit: str
    # As it was written, without the unit.
    digits: str

    @property
    def value(self) -> Fraction:
        return self.number / 100 if self.unit == "%" else self.number


def normal(line: str) -> str:
    # Phones offer an ordinal's ring for degrees, which NFKC would make a letter.
    text = _VULGAR_FRACTION.sub(r" \g<0>", _SUPERSCRIPT.sub(r"^\g<0>", line.replace("º", "°")))
    text = unicodedata.normalize("NFKC", text).casefold().replace("\u2019", "'")
    # Ticks and emoji say nothing of a value.
    text = "".join(c if c == "°" or unicodedata.category(c) != "So" else " " for c in text)
    text = _SPELLED.sub(_in_digits, " ".join(text.replace("\ufe0f", "").split()))
    text = _SPELLED_PARTS.sub(
        lambda m: f"{m[1] if m[1].isdigit() else 1}/{_DENOMINATORS[m[2]]}", text
    )
    text = _MONEY.sub(_with_unit, _MATHS.sub(r"\1", text))
    for pattern, replacement in _REWRITES:
        text = pattern.sub(replacement, text)
    return text.strip()


def _with_unit(money: re.Match[str]) -> str:
    return f"{money['amount'] or ''} {CURRENCIES[money['before'] or money['after']]}"


def _in_digits(spelled: re.Match[str]) -> str:
    total = 0
    for word in re.split("[ -]", spelled[0]):
        total = total * 100 if word == "hundred" else total + _COUNTS.get(word, 0)
    return str(total)


def squeezed(text: str) -> str:
    # Between two digits a space or a star means something.
    return re.sub(r"(?<!\d)[ *]+|[ *]+(?![\d *])", "", text)


def unit_of(word: str) -> str | None:
    """The symbol of a known unit, perhaps with a power or a rate."""
    if word in ("%", "°c", "°f"):
        return word
    symbols = re.sub(r"[a-z]+", lambda name: _symbol(name[0]) or "?", word)
    if re.fullmatch(r"(?:[a-z]+|°)(?:/[a-z]+)?(?:\^[23])?", symbols):
        return _symbol(symbols) or symbols
    return None


def _symbol(name: str) -> str | None:
    return next((symbol for names, symbol in _UNIT_NAMES if names.fullmatch(name)), None)


def number_of(found: re.Match[str]) -> Fraction | None:
    """The value of a match of NUMBER."""
    if found["above"]:
        if not int(found["below"]):
            return None
        number = int(found["whole"] or 0) + Fraction(int(found["above"]), int(found["below"]))
    elif found["grouped"]:
        number = Fraction(re.sub("[, ]", "", found["grouped"]))
    else:
        number = Fraction(found["decimal"].replace(",", "."))
    number *= _SCALES.get(found["scale"], 1)
    return -number if found["sign"] == "-" else number

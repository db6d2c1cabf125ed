"""Whether a typed answer is right. Only a clearly wrong one is called wrong."""

import re
from collections.abc import Iterable
from difflib import SequenceMatcher
from enum import Enum, auto

from .algebra import have_same_value
from .notation import Quantity, normal, squeezed
from .reading import FILLER, Claim, Reader, is_rounding, numbers_in, stems

# Nothing longer is an answer or its working, and these bound the cost of every pattern.
LONGEST_ANSWER = 200
_LONGEST_WORKING = 2000
_LEAD_IN = re.compile(r"^.*(?:\b(?:is|are|get|got|it'?s?|think|so|maybe|answer)\b:?|^=) ?")
_AFTERWORD = re.compile(r",? (?:(?:because|since)\b.*|i think$|is (?:the|my) answer$)")
_HEDGE = re.compile(r"\b(?:not|never|dont|isnt|or)\b|n't\b")
_SEPARATOR = re.compile(r",? (?:and|or) |[;,&] ?")
# The digit in CO2 does not make it algebra.
_NOTATION = re.compile(r"(?<![a-z\d])\d|[=<>+^*/()]")
_OPTION = re.compile(r"^(?:option )?\(?([a-z])\)?$")
_YES_OR_NO: dict[str, bool] = {
    **dict.fromkeys(("yes", "y", "yeah", "yep", "true", "t"), True),
    **dict.fromkeys(("no", "n", "nope", "nah", "false", "f"), False),
}


class Verdict(Enum):
    """From best to worst. An answer gets the best that any of the accepted ones gives it."""

    RIGHT = auto()
    OTHER_FORM = auto()
    OTHER_UNIT = auto()
    ROUNDED = auto()
    INCOMPLETE = auto()
    UNCLEAR = auto()
    WRONG = auto()


def judge(
    typed: str, accepted: Iterable[str], *, statement: str = "", exact: bool = False
) -> Verdict:
    """With `exact`, 6/8 is not 3/4."""
    lines = [line for line in typed.splitlines() if line.strip()]
    if not lines or len(typed) > _LONGEST_WORKING or max(map(len, lines)) > 2 * LONGEST_ANSWER:
        return Verdict.UNCLEAR
    answers = [normal(answer) for answer in accepted]
    reader = Reader(statement, " ".join(answers))
    claims = reader.final_claims(typed)
    verdicts: list[Verdict] = []
    for answer in answers:
        wanted = reader.final_claims(answer)
        if squeezed(normal(typed)) == squeezed(answer) and not lines[1:]:
            return Verdict.RIGHT
        if _is_numbers(answer, wanted):
            verdicts.append(_judge_numbers(typed, claims, wanted, exact=exact))
        else:
            verdicts.append(_judge_text(lines, answer))
    return _best(verdicts)


def _best(verdicts: Iterable[Verdict]) -> Verdict:
    return min(verdicts, key=lambda verdict: verdict.value)


def _is_numbers(answer: str, wanted: list[Claim]) -> bool:
    """As `4, -3` and `12 m` are, but not `(4, -3)`, `Henry 8` or `2 and x`."""
    starts = all(re.match(r"(\w+ ?= ?)?[-+±.]? ?\d", part) for part in _SEPARATOR.split(answer))
    return starts and bool(wanted) and all(claim.kind == "stated" for claim in wanted)


def _judge_numbers(typed: str, claims: list[Claim], wanted: list[Claim], *, exact: bool) -> Verdict:
    if not claims or any(claim.kind not in ("stated", "sum") for claim in claims):
        return Verdict.UNCLEAR
    verdict = _judge_list(_one_each(claims, wanted), wanted, exact=exact)
    if verdict is Verdict.WRONG and len(wanted) == 1:
        # If the right value stands anywhere else, it may have been meant as the answer.
        others = numbers_in(" ; ".join(map(normal, typed.splitlines())))
        right, final = wanted[0].values[-1], claims[-1].values[-1]
        is_a_bullet = re.search(r"^\W*[-\u2013\u2014] ", typed, re.MULTILINE)
        if right.number in others and (is_a_bullet or final.number != -right.number):
            return Verdict.UNCLEAR
    return verdict


def _one_each(claims: list[Claim], wanted: list[Claim]) -> list[Claim]:
    """Joins the claims that say one thing twice, and parts those that say two."""
    last = claims[-1]
    if len(claims) == 1 < len(wanted) and re.fullmatch(r"-?\d+,\d+", last.values[-1].digits):
        # Where a list is asked for, the comma in `-3,4` is not a decimal one.
        return Reader("", "").final_claims(last.values[-1].digits.replace(",", ", "))
    if len(wanted) > 1:
        return claims
    # Other names are those of steps on the way.
    rivals = [claim for claim in claims if claim.name in (last.name, "") or not last.name]
    values = [value for claim in rivals for value in claim.values]
    if any(
        all(value.value == one.value or is_rounding(value, one.value) for value in values)
        for one in values
    ):
        return [last._replace(values=tuple(values))]
    return rivals


def _judge_list(claims: list[Claim], wanted: list[Claim], *, exact: bool) -> Verdict:
    if len(claims) > len(wanted):
        return Verdict.UNCLEAR
    # `5` will do for `x = 5`, but `1, 2` says too little for `x = 1, y = 2`.
    has_one_name = len({part.name for part in wanted}) == 1
    left, verdicts = list(wanted), list[Verdict]()
    for claim in claims:
        named = [w for w in left if w.name in (claim.name, "") or (has_one_name and not claim.name)]
        if not named:
            return Verdict.UNCLEAR
        found = {
            part: _best(_compare(value, part.values[-1], exact=exact) for value in claim.values)
            for part in named
        }
        verdicts.append(_best(found.values()))
        if verdicts[-1] is not Verdict.WRONG:
            left.remove(next(part for part in named if found[part] is verdicts[-1]))
    verdicts += [Verdict.INCOMPLETE] * bool(left)
    return max(verdicts, key=lambda verdict: verdict.value)


def _compare(given: Quantity, wanted: Quantity, *, exact: bool) -> Verdict:
    is_plain = {given.unit, wanted.unit} <= {"", "%"}
    # Plain degrees will do for °C.
    if (
        given.unit in ("", wanted.unit, wanted.unit.partition("°")[1])
        and given.number == wanted.number
    ):
        return Verdict.OTHER_FORM if exact and given.digits != wanted.digits else Verdict.RIGHT
    if is_plain and given.value == wanted.value:
        # Nobody means a count of 12 by 1200%.
        is_a_count = not wanted.unit and wanted.digits.isdigit() and wanted.number > 1
        return Verdict.OTHER_FORM if exact or is_a_count else Verdict.RIGHT
    if given.unit not in ("", wanted.unit) and (not is_plain or given.number == wanted.number):
        # Converting would mark "12 m" right where the task is to write it in centimetres.
        is_wrong = not wanted.unit and given.number != wanted.number
        return Verdict.WRONG if is_wrong else Verdict.OTHER_UNIT
    if is_rounding(given, wanted.value) or is_rounding(given._replace(unit=""), wanted.number):
        return Verdict.ROUNDED
    # The deck's own answer may be the rounded one.
    if is_rounding(wanted, given.value):
        return Verdict.OTHER_FORM
    return Verdict.WRONG


def _judge_text(lines: list[str], answer: str) -> Verdict:
    """Words or algebra, which are read from the last line that is not a reason."""
    said = [line for line in map(normal, lines) if not re.match("because|since|check", line)]
    line = said[-1] if said else ""
    if _parts(line) == _parts(answer):
        return Verdict.RIGHT
    core = _AFTERWORD.sub("", line)
    if len(_HEDGE.findall(core)) > len(_HEDGE.findall(answer)):
        return Verdict.UNCLEAR
    core = _OPTION.sub(r"\1", _LEAD_IN.sub("", core))
    if "=" not in answer:
        core = re.split("(?<![<>])=", core)[-1].strip()
    if _parts(core) == _parts(answer):
        return Verdict.RIGHT
    if squeezed(answer) in squeezed(" ".join(said[:-1])):
        return Verdict.UNCLEAR
    return _judge_algebra(core, answer) if _NOTATION.search(answer) else _judge_words(core, answer)


def _parts(text: str) -> list[str]:
    # The order within brackets matters.
    parts = [text] if re.search(r"[(\[]", text) else _SEPARATOR.split(text)
    return sorted(squeezed(re.sub(r"^(?:the|an?) (?=[a-z]{2})", "", part)) for part in parts)


def _judge_algebra(given: str, answer: str) -> Verdict:
    (name, _, ours), (their_name, _, theirs) = answer.rpartition("="), given.rpartition("=")
    is_comparable = squeezed(their_name) in ("", squeezed(name)) and not re.search("[<>]", name)
    if is_comparable and _NOTATION.search(theirs):
        is_same = have_same_value(theirs, ours)
        if is_same:
            # Another form may be the very one that the problem asks to have changed.
            is_reordered = _terms(theirs) == _terms(ours) and (bool(their_name) or len(name) < 3)
            return Verdict.RIGHT if is_reordered else Verdict.OTHER_FORM
        if is_same is False:
            is_decimal = re.fullmatch(r" ?-?\d*\.\d+", theirs)
            return Verdict.UNCLEAR if is_decimal else Verdict.WRONG
    # One time or ratio has several forms: 3:30 and 15:30, 2:3 and 4:6.
    pairs = [re.fullmatch(r"(\d+):(\d+)", squeezed(text)) for text in (given, answer)]
    if pairs[0] and pairs[1]:
        a, b, c, d = map(int, pairs[0].groups() + pairs[1].groups())
        if a * d == b * c or (abs(a - c), b) == (12, d):
            return Verdict.UNCLEAR
    shapes = {re.sub(r"-?\d+", "0", re.sub("[<>]=?", "<", squeezed(t))) for t in (given, answer)}
    return Verdict.WRONG if len(shapes) == 1 else Verdict.UNCLEAR


def _terms(expression: str) -> list[str]:
    """A sum's terms or a product's brackets, in a fixed order."""
    text = squeezed(expression)
    if re.fullmatch(r"(\([^()]*\))+", text):
        return sorted(" ".join(_terms(factor)) for factor in text[1:-1].split(")("))
    return sorted(re.findall(r"-?[^-+]+", text))


def _judge_words(given: str, answer: str) -> Verdict:
    if len(answer) > 1 and answer in _YES_OR_NO:
        said = _YES_OR_NO.get(given.partition(",")[0])
        if said is None:
            return Verdict.UNCLEAR
        return Verdict.RIGHT if said == _YES_OR_NO[answer] else Verdict.WRONG
    words = set(given.split())
    is_near = stems(given) & stems(answer) or SequenceMatcher(None, given, answer).ratio() >= 0.75
    is_chat = words <= FILLER and len(given) != 1
    is_long = len(words) > len(answer.split()) + 2
    return Verdict.UNCLEAR if is_near or is_chat or is_long else Verdict.WRONG

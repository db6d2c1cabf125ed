"""What a learner's text gives as its answer, apart from its working, checks and words."""

import re
from fractions import Fraction
from typing import Literal, NamedTuple

from .notation import CURRENCIES, NUMBER, Quantity, normal, number_of, squeezed, unit_of

_BREAK = re.compile(
    r"""(\n | \b(?:so|therefore|thus|hence|then|because|since|cause|bc|but|and|or
                |check\w*|verif\w+|proof)\b:?
         | ; | & | [,.!](?:\ |$|(?=\n)) | ,(?=-|\d*[a-z]\d?\ ?=) | \ (?=[a-z]\d?\ ?=)(?<=\d\ ))""",
    re.VERBOSE,
)
_CONCLUDES = ("so", "therefore", "thus", "hence")
_LISTS = (",", ";", "&", "and")
_ANSWER = re.compile(r"\bans(wer)?\b")
_GIVES_A_REASON = ("because", "since", "cause", "bc", "check", "verif", "proof")
# An aside in brackets, as in "12 (10% is 8)", but not the factor in 3(5).
_ASIDE = re.compile(r"(?<=[\w%°]) \((?=[^()]*(?:=|[a-z]{2}))(.*)\)$")
_LIST_MARK = re.compile(r"^(?:[*•]|step \d+[:.)]?|\d\.|[a-e\d]\)) +(?=\S)")
_IS = re.compile(
    r"(?<![<>!])=|:(?!\d)|(?<!\d):"
    r"|\b(?:is|are|was|(?:must |should |would |will )?be|gives?|makes?|leaves?|to get"
    r"|(?:simplifies|reduces|cancels|comes) to)\b"
)
_DENIAL = re.compile(r"\b(?:not|never|dont|isnt|cant|wrong|neither|nor)\b|n't\b")
# These make another value of the one beside them, even if the problem uses them too.
_CHANGES_A_VALUE = re.compile(
    r"\b(?:than|least|most|under|over|above|below|half|twice|double|times|plus|root|sqrt|pi"
    r"|dozen|less|more|fewer|longer|shorter|before|after|\w+ths?(?<!length)(?<!width))\b"
)
_PART_OF = re.compile(r"\b(?:half|twice|double|root)\b")
_VARIABLE = re.compile(r"\d[a-z]\b|(?<![a-z'°])[b-hj-z](?![a-z])")
_NAME = re.compile(r"(?:[a-z' ]* )?([a-z])_?\d?|[a-z]+ ?\([a-z][^=]*\)")
_FILLER = """a about actually again ah also am an answer ans approx approximately around at believe
    by chance comes correct course d definitely did do easy either exactly final for found get got
    guess has have here high hmm i i'd i'll i'm im in it it's its just know like ll long maybe me
    mean meant my no now of oh ok okay oops out please pretty probability probably reckon result
    right roughly s say should simplified simplifies solution solutions sorry sure tall thank thanks
    that that's thats the there think this to too total try um wait we well which wide will works
    would yeah yes you altogether both lol hello hi"""
FILLER = frozenset(_FILLER.split())


class Claim(NamedTuple):
    """One clause that has a number in it."""

    # `stated`: 5, or x = 5. `sum`: 15/3 = 5. `working`: 3x = 15. `unread`: all else.
    kind: Literal["stated", "sum", "working", "unread"]
    # The last value and those that restate it, as in 7/12 = 0.58.
    values: tuple[Quantity, ...] = ()
    name: str = ""


class Reader:
    """Takes the problem's own words and numbers as evidence of what a learner means."""

    def __init__(self, statement: str, answer: str) -> None:
        self._listed = stems(answer)
        self._known = stems(normal(statement)) | self._listed | stems(" ".join(FILLER))
        self._given = numbers_in(normal(statement))
        self._read_as = _currencies_as_meant(normal(statement), answer)

    def final_claims(self, text: str) -> list[Claim]:
        """More than one where the text ends in a list, or in rival answers."""
        claims: list[Claim] = []
        is_reason = False
        for joint, clause in _clauses(text):
            has_answer = any(claim.kind == "stated" for claim in claims)
            claim = self.claim(clause)
            if joint.startswith(_GIVES_A_REASON):
                is_reason = bool(claims)
            elif joint in _CONCLUDES or joint == "but" or (joint == "\n" and _is_stated(claim)):
                is_reason = False
            if claim is None:
                if _DENIAL.search(clause) and not is_reason and "sure" not in clause:
                    claims.append(Claim("unread"))
            elif not is_reason:
                # In `4, -3 is the answer` the word is about the whole list.
                lead = re.split(r"\d", clause)[0] if joint.strip() in _LISTS else clause
                concludes = joint in _CONCLUDES or _ANSWER.search(lead)
                if concludes and joint != "or" and (_is_stated(claim) or not has_answer):
                    # Each root of an equation may have a conclusion of its own.
                    claims = [earlier for earlier in claims if earlier.name == claim.name != ""]
                if joint == "or" and claims and not _is_stated(claim):
                    claim = Claim("unread")
                claims.append(claim)
        return self._last_of(claims)

    def _last_of(self, claims: list[Claim]) -> list[Claim]:
        stated = [place for place, claim in enumerate(claims) if _is_stated(claim)]
        if not stated:
            return claims[-1:]
        first = last = stated[-1]
        # Checks may stand between the parts of an answer, as well as after it.
        for place in reversed(stated[:-1]):
            if not self._only_check(claims[place + 1 : first]):
                break
            first = place
        answer = [claim for claim in claims[first : last + 1] if _is_stated(claim)]
        after = claims[last + 1 :]
        if self._only_check(after, [claim.values[-1].value for claim in answer]):
            return answer
        return [*answer, after[-1]]

    def _only_check(self, claims: list[Claim], answers: list[Fraction] | None = None) -> bool:
        """A check arrives at a number of the problem's, or at one number twice."""
        if any(claim.kind not in ("sum", "working") or not claim.values for claim in claims):
            return False
        results = [claim.values[-1].value for claim in claims]
        if not results or results[-1] in self._given or results[-1] in (answers or []):
            return True
        return results.count(results[-1]) > 1 or len(claims[-1].values) > 1

    def claim(self, clause: str) -> Claim | None:
        if not re.search(r"\d", clause):
            return None
        sides = [side for side in map(str.strip, _IS.split(clause)) if not self._is_filler(side)]
        if not sides or _DENIAL.search(clause):
            return Claim("unread")
        # As in `5 = x` and `12 is the height`.
        if not re.search(r"\d", sides[-1]):
            if _CHANGES_A_VALUE.search(sides[-1]) or not (
                len(sides[-1]) == 1 or stems(sides[-1]) <= self._known
            ):
                return Claim("unread")
            sides.insert(0, sides.pop())
        values: list[Quantity] = []
        while sides and (value := self._quantity(sides[-1])):
            if values and not _restates(values[0], value):
                break
            values.insert(0, value)
            sides.pop()
        if not values:
            return Claim("working" if sides[1:] else "unread")
        if not sides:
            # Like `22 = 22`, or the problem's own `1/3 = 4/12`.
            is_step = values[1:] and (len(set(values)) == 1 or values[0].value in self._given)
            return Claim("sum" if is_step else "stated", tuple(values))
        subject = sides[0]
        if _PART_OF.search(subject):
            return Claim("working", tuple(values))
        if name := _NAME.fullmatch(subject):
            return Claim("stated", tuple(values), name[1] or "")
        if _VARIABLE.search(subject) and not re.search(r"\d [ms]\b", subject):
            return Claim("working", tuple(values))
        if (bare := self._quantity(sides[-1])) and bare.value not in self._given:
            return Claim("unread")
        return Claim("sum" if re.search(r"\d", "".join(sides)) else "stated", tuple(values))

    def _is_filler(self, side: str) -> bool:
        return len(side) != 1 and set(side.split()) <= FILLER

    def _quantity(self, side: str) -> Quantity | None:
        """One number, perhaps its unit, and words that leave its value as it is."""
        side = re.sub(r"^\((.*)\)$", r"\1", side)
        found = NUMBER.search(side)
        number = found and number_of(found)
        if found is None or number is None:
            return None
        before, after = side[: found.start()], side[found.end() :]
        first, _, rest = after.strip().partition(" ")
        unit = unit_of(first)
        if unit is None and after[:1].strip():
            return None
        words = f"{before} {rest if unit else after}"
        if not re.fullmatch(r"(?:[^\W\d]|[ '])*", words) or _VARIABLE.search(words):
            return None
        # After a word, as in `Answer - 5`, a dash may be no sign.
        if re.search(r"[a-z](?: - |-)", side[: found.start() + 2]):
            return None
        unlisted = " ".join(word for word in words.split() if not stems(word) <= self._listed)
        if _CHANGES_A_VALUE.search(unlisted) or not stems(words) <= self._known:
            return None
        return Quantity(number, self._read_as.get(unit or "", unit or ""), squeezed(found[0]))


def _currencies_as_meant(statement: str, answer: str) -> dict[str, str]:
    """Pounds are money or weight. A bare answer is in the problem's currency, if it names one."""
    read_as = {} if re.search(r"\blbs?\b", answer) else {"gbp": "lb"}
    if _units_in(answer):
        return read_as
    known = set(CURRENCIES.values())
    named = {"gbp" if unit == "lb" else unit for unit in _units_in(statement)} & known
    return read_as | dict.fromkeys(named or known, "")


def _units_in(text: str) -> set[str]:
    return set(filter(None, map(unit_of, re.findall(r"(?<=\d) ?([a-z]+|[%°])", text))))


def numbers_in(text: str) -> set[Fraction]:
    """Each with either sign, and as a percentage if it is written as one."""
    numbers: set[Fraction] = set()
    for found in NUMBER.finditer(text):
        if (number := number_of(found)) is not None:
            numbers |= {number, -number}
            if text[found.end() :].lstrip().startswith("%"):
                numbers.add(number / 100)
    return numbers


def stems(text: str) -> set[str]:
    return {
        re.sub(r"(?<=...)(?:e?s|ed|ing|e)$", "", word) for word in re.findall(r"[^\W\d]+", text)
    }


def is_rounding(rounded: Quantity, exact: Fraction) -> bool:
    """Whether it is the exact value cut short, or rounded, at the places that it has."""
    decimals = re.fullmatch(r"[-+]?\d*(?:[.,](\d+))?", rounded.digits)
    places = len(decimals[1] or "") + 2 * (rounded.unit == "%") if decimals else 0
    allowed = Fraction(1, 10**places) / (2 if places == 1 else 1)
    error = abs(rounded.value - exact)
    return places > 0 and (exact * 10**places).denominator > 1 and error <= allowed


def _restates(later: Quantity, earlier: Quantity) -> bool:
    return later.value == earlier.value or is_rounding(later, earlier.value)


def _is_stated(claim: Claim | None) -> bool:
    return claim is not None and claim.kind == "stated"


def _clauses(text: str) -> list[tuple[str, str]]:
    """Each with the word or mark that most tells how it follows the one before."""
    lines = (_LIST_MARK.sub("", normal(line)) for line in text.splitlines())
    joined = "\n".join(_ASIDE.sub(r" because \1", line) for line in lines)
    # A line that starts with `=` goes on from the one above.
    joined = re.sub(r"\n+(?==)", " ", joined)
    joined = re.sub(r"((?:[a-z] ?= ?)?)± ?([\d./]+)", r"\1\2, \1-\2", joined)
    pieces = ["\n", *_BREAK.split(joined)]
    clauses: list[tuple[str, str]] = []
    joint = ""
    for mark, clause in zip(pieces[::2], pieces[1::2], strict=True):
        joint = mark.rstrip(":") if mark[0].isalpha() or not joint[:1].isalpha() else joint
        if clause.strip():
            clauses.append((joint, clause.strip()))
            joint = ""
    return clauses

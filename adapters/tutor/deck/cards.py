"""A deck of problems, read from TOML."""

import os
import re
import tomllib
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, ConfigDict, Field, ValidationError

from ....domain.errors import InvalidInput
from ....domain.inputs import Pick
from ....domain.limits import MAX_PICKS
from ....domain.strict import Name, Strict
from ....domain.tools import Prose
from ..text_files import read_text
from .checking import LONGEST_ANSWER

SHIPPED_DECK = Path(__file__).with_name("deck.toml")
# Maths within one line of the file. As in Markdown, "$5 to $6" is not.
_MATHS = re.compile(r"\$(?!\s|\\n[^$]*\$\$)[^$\n]*(?<!\s)\$(?!\d)")
_WHITESPACE_ESCAPE = re.compile(r"\\[nt](?=[a-z])")
_ADVICE = {
    "Unescaped": "put LaTeX between single quotes",
    "Invalid value": "a text needs straight quotes, and a flag is true or false in lower case",
}


def _without_escapes(text: object) -> object:
    # Between double quotes, TOML reads the start of \frac, \times, \beta and \right as an escape.
    if isinstance(text, str) and re.search(r"[\f\b\r]|\t(?:imes|ext|frac|heta|an\b)", text):
        raise ValueError("a backslash was read as an escape; put LaTeX between single quotes")
    return text


Text = Annotated[Prose, BeforeValidator(_without_escapes)]


class Card(Strict):
    """A problem. Its statement identifies it, so a deck can be edited while chats are open."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    statement: Text
    answers: list[Annotated[Text, Field(max_length=LONGEST_ANSWER)]] = Field(min_length=1)
    # The answer's form is the point, as in "simplify".
    exact: bool = False
    hints: list[Text] = []
    solution: Text
    skills: list[Name] = []


class Deck(Strict):
    title: Name
    skills: list[Pick] = Field(default=[], max_length=MAX_PICKS)
    problems: list[Card] = Field(min_length=1)


def load_deck(path: str | os.PathLike[str] = SHIPPED_DECK) -> Deck:
    source = read_text(Path(path), "deck")
    try:
        # Once parsed, \tau and \neq look like a tab and a new line. As \b they can be told apart.
        marked = _MATHS.sub(lambda maths: _WHITESPACE_ESCAPE.sub(r"\\b", maths[0]), source)
        if marked != source:
            _parsed(marked)
        deck = _parsed(source)
    except tomllib.TOMLDecodeError as error:
        advice = next((f"; {fix}" for sign, fix in _ADVICE.items() if sign in str(error)), "")
        raise InvalidInput(f"the deck {path} is not valid TOML: {error}{advice}") from None
    except ValidationError as error:
        faults = "; ".join(_fault(f["loc"], f["msg"]) for f in error.errors()[:3])
        raise InvalidInput(f"invalid deck {path}: {faults}") from None
    if fault := _inconsistency(deck):
        raise InvalidInput(f"invalid deck {path}: {fault}")
    return deck


def _parsed(source: str) -> Deck:
    return Deck.model_validate(tomllib.loads(source, parse_float=_as_decimal))


def _as_decimal(number: str) -> str:
    """As a learner would type it: 0.50 stays 0.50, and 1e-5 is 0.00001."""
    return format(Decimal(str(float(number)) if "e" in number.lower() else number), "f")


def _fault(place: tuple[Any, ...], message: str) -> str:
    """People count from one: `problem 3: answers`."""
    named = "".join(f" {part + 1}" if isinstance(part, int) else f": {part}" for part in place)
    return re.sub(r"s (?=\d)", " ", named[2:]) + f": {message.removeprefix('Value error, ')}"


def _inconsistency(deck: Deck) -> str | None:
    skills = [skill.id for skill in deck.skills]
    numbers: dict[str, int] = {}
    for number, card in enumerate(deck.problems, 1):
        if unknown := [skill for skill in card.skills if skill not in skills]:
            return f"problem {number}: no [[skills]] entry has the id {unknown[0]!r}"
        if (first := numbers.setdefault(card.statement, number)) != number:
            return f"problems {first} and {number} have the same statement"
    for skill in skills:
        if skills.count(skill) > 1:
            return f"two skills have the id {skill!r}"
        if not any(skill in card.skills for card in deck.problems):
            return f"no problem practises the skill {skill!r}"
    return None

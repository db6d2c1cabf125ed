"""Answers as learners type them: right, wrong, or costing nothing."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tutorlog import load_deck
from tutorlog.adapters.tutor.deck.checking import Verdict, judge

CARDS = {card.answers[0]: card for card in load_deck().problems}


def is_accepted(typed, answers):
    return judge(typed, answers) is Verdict.RIGHT


EQUAL = {
    "3/4": ["3 / 4", "6/8", ".75", "0,75", "75%", "¾", r"$\frac{3}{4}$", "It's 3/4!", "3 out of 4"],
    "5/4": ["1 1/4", "1¼", "1.250", r"1\frac{1}{4}", "5/6 * 3/2 = 5/4", "Flip it.\n5/4"],
    "-4": ["x = -4", "x=\u22124", "minus 4", "-8/2", "The answer is -4.", "**-4**", "- 4"],
    "25%": ["25", "25 percent", "0.25", "25 %"],
    "12 m": ["12", "12m", "h = 12 M", "twelve", "\uff11\uff12"],
    "22.5 cm^2": ["22.5cm²", "22,5", "45/2", "22.5 cm2", "22.5 square cm", "22.5 cm squared"],
    "1200": ["1,200", "1 200", "$1,200.00"],
    "4, -3": ["-3, 4", "x = 4 or x = -3", "4 and -3", "4,-3", "x=-3,x=4", "-3,4"],
    "1, 2": ["1, 2 is the answer", "2 and 1 is my answer"],
    "x = 1, y = 2": ["y=2 and x=1"],
    "x = 5": ["5", "5 = x"],
    "5": ["5 = x", "3x=15, x=5", "3x = 15 => x = 5", "2 x 5 / 2 = 5"],
    "3/8": ["3/8 because 3 of the 8 are red", "3/8\nbecause 3 + 5 = 8", "P(red) = 3/8"],
    "3 million": ["3,000,000", "3 Million"],
    "60 miles per hour": ["60"],
    "2y = x + 1": ["2y=x+1"],
    "x <= 3": ["x ≤ 3"],
    "2x + 1": ["2x+1", "2*X + 1"],
    "Lima": ["lima.", "It is Lima"],
    "A cat is a mammal": ["a cat is a mammal"],
}
UNEQUAL = {
    "3/4": ["4/3", "3/0", "0.7", "75", "3 4", "", "1/2 or 3/4", "not 3/4", "it is not 3/4"],
    "5": ["-5", "5x", "55", "5^2", "5%", "x = 4 or x = 5", "4 5", "5" * 10_000],
    "12 m": ["12 cm", "1 2"],
    "3x": ["3"],
    "2pi": ["2"],
    "6xy": ["6"],
    "3 million": ["3"],
    "3 fifths": ["3"],
    "7": ["3x = 7", "x^2 = 7", "7 = 3x", "I don't think it is 7", "4 because the rest is 7"],
    "25%": ["25% decrease"],
    "4, -3": ["4", "4, 4", "4, 3", "4, -3, 1"],
    "(1, 2)": ["(2, 1)"],
    "A cat is a mammal": ["a fish is a mammal"],
    "y = 2x": ["y = 3x", "z = 2x"],
    "x = 1, y = 2": ["x = 2, y = 1", "2, 1"],
    "x <= 3": ["x >= 3", "3"],
}


@pytest.mark.parametrize("answer", EQUAL)
def test_equal_answers_are_accepted_as_people_type_them(answer):
    assert [typed for typed in EQUAL[answer] if not is_accepted(typed, [answer])] == []


@pytest.mark.parametrize("answer", UNEQUAL)
def test_other_answers_are_not(answer):
    assert [typed for typed in UNEQUAL[answer] if is_accepted(typed, [answer])] == []


@given(st.fractions(-999, 999, max_denominator=99), st.fractions(-999, 999, max_denominator=99))
def test_fractions_are_compared_by_value(one, other):
    typed = f"{3 * one.numerator}/{3 * one.denominator}"
    assert is_accepted(typed, [str(one)])
    assert is_accepted(typed, [str(other)]) == (one == other)


@given(st.text("0123456789/ .,-%=$\\{}x²½٣\n"))
def test_no_typing_is_taken_for_a_word(typed):
    assert not is_accepted(typed, ["Lima"])


# For each answer, what gets each verdict. Those of the shipped deck are judged with their problem.
TYPED = {
    "7/12": {
        "RIGHT": "7/12 is the answer|seven twelfths|7/12ths|= 7/12|ans: 7/12|7/12 ✅|7/12 :)"
        "|1/3 + 1/4\n= 4/12 + 3/12\n= 7/12|1/3 = 4/12\n1/4 = 3/12\n7/12|7/12 = 0.583"
        "|7/12 (4/12 + 3/12 = 7/12)|I got 7/12, is that right|7/12\nthanks|7/12 or 14/24",
        "ROUNDED": "0.58|0.5833...|58%",
        "UNCLEAR": "4/12 + 3/12|1/3+1/4|7/12 or 2/7|7/12 is wrong|more than 7/12|half of 7/12|7:12"
        "|Answer - 7/12|answer-7/12|- 7/12",
        "WRONG": "2/7|2/7 is the answer|1/3 + 1/4 = 2/7|12/7|0.5|-7/12",
    },
    "12": {
        "RIGHT": "15% of 80 is 12|10% is 8, 5% is 4, so 12|0.15 x 80 = 12|12\n12/80 = 0.15|12.0",
        "OTHER_UNIT": "12%|12 m",
        "OTHER_FORM": "1200%",
        "UNCLEAR": "12 dozen|twice 12|8\n12|11 or 12|12 less|12 13",
        "WRONG": "1.2|120|15% of 80 is 65|I think it's 8",
    },
    "5": {
        "RIGHT": "x = 5\n3(5) + 7 = 22|x=5\ncheck: 3*5+7=22 ✓|x = 5\n15 + 7 = 22\n22 = 22|x is five"
        "|x must be 5|the value of x is 5|a) 5|Solution: x = 5|x=5\nsub back in: 3(5)+7=22"
        "|3x = 15\nx = 15/3\nx = 5|x = 5 (3*5+7 = 22)|x equals 5|3x=15 x=5|x = 5, as 15 + 7 = 22",
        "UNCLEAR": "3x = 15|x = 5\n5 * 2 = 10|x = 4\n4 + 1 = 5|x = 5\nno that's not it|x > 5"
        "|half of x is 5",
        "WRONG": "x = 4\n3(4) + 7 = 22|x = -5|3x = 29, x = 29/3",
    },
    "-4": {
        "RIGHT": "x = -4\n2(-4 - 3) = -14\n5(-4) + 6 = -14|negative four|-12 = 3x so x = -4",
        "WRONG": "4|x = 4",
    },
    "4, -3": {
        "RIGHT": "x = 4\nx = -3|4\n-3|x1 = 4, x2 = -3|{4, -3}|x=4 x=-3|the solutions are -3 and 4"
        "|x ∈ {4, -3}|$x \\in \\{-3, 4\\}$|x = 4,\nx = -3|x-4=0 so x=4\nx+3=0 so x=-3"
        "|(x-4)(x+3) = 0\nx = 4 or x = -3|x = 4\n16 - 4 - 12 = 0\nx = -3\n9 + 3 - 12 = 0",
        "INCOMPLETE": "4|x = -3",
        "UNCLEAR": "(x-4)(x+3)|4, -3, 3, -4",
        "WRONG": "-4, 3|x = 4\nx = 3|x = ±4",
    },
    "14 km": {
        "RIGHT": "14 kms|14km long|14 Kilometer|The ride is 14 km.|25-4=21\n21/1.5=14"
        "|d = 14\n4 + 1.5*14 = 25",
        "OTHER_UNIT": "14 m|14000 m|14 euros|14 miles",
        "WRONG": "21 km|16.67 kms",
    },
    "12 m": {
        "RIGHT": "12 meter|12 m up the wall|it reaches 12 metres|h^2 = 144\nh = 12|√144 = 12",
        "OTHER_UNIT": "12 cm|12 m²",
        "UNCLEAR": "h^2 = 144|sqrt(144)",
        "WRONG": "144|8 meters",
    },
    "22.5 cm^2": {"RIGHT": "22.5 sq cm|22 1/2|22 and a half|A = 22.5cm2", "OTHER_UNIT": "22.5 cm"},
    "65°": {"RIGHT": "65 degrees|65º|sixty-five|the third angle is 65", "WRONG": "115°"},
    "25%": {
        "RIGHT": "it has grown by 25%|25% more|a quarter",
        "UNCLEAR": "25% less",
        "WRONG": "20%",
    },
    "90 euros": {
        "RIGHT": "€90|90€|90,00 EUR|It cost 90 euro|$90$|$90$ euros|$$90$$|€90 euros|€ 90.00"
        "|€72 x 1.25 = €90|72€ / 0.8 = 90€|$72 \\div 0.8 = 90$",
        "OTHER_UNIT": "$90|90$|£90|\\$90|$\\$90$|It cost $90.|$72 / 0.8 = $90|90 dollars|$90 euros",
        "WRONG": "86.40 euros|€86.40",
    },
    "$1,200": {"RIGHT": "1200|1200 dollars|$1200.00", "OTHER_UNIT": "€1200", "WRONG": "$120"},
    "5 pounds": {"RIGHT": "£5|5 lb", "OTHER_UNIT": "$5"},
    "5 lb": {"RIGHT": "5 pounds", "OTHER_UNIT": "£5"},
    "240 pages": {"RIGHT": "the book has 240 pages|two hundred and forty", "WRONG": "180 pages"},
    "3/4": {"RIGHT": "42/56 = 6/8 = 3/4|three quarters", "OTHER_FORM": "6/8|0.75|42/56"},
    "2x + 1": {
        "RIGHT": "1 + 2x|x + x + 1 = 2x+1",
        "OTHER_FORM": "x + x + 1|2(x + 0.5)",
        "UNCLEAR": "thanks|2x + + ",
        "WRONG": "2x - 1|3",
    },
    "(x + 1)(x - 2)": {"RIGHT": "(x-2)(1+x)", "OTHER_FORM": "x^2 - x - 2", "WRONG": "(x-1)(x+2)"},
    "x <= 3": {"UNCLEAR": "3 >= x|2x <= 6", "WRONG": "x < 3|x <= -3"},
    "no": {"RIGHT": "nope|False|no, 7 x 13", "UNCLEAR": "not prime", "WRONG": "yes"},
    "B": {"RIGHT": "(b)|option B", "UNCLEAR": "A or B", "WRONG": "A|c)"},
    "2√2": {"RIGHT": "2*sqrt2|2 root 2", "OTHER_FORM": "√8", "UNCLEAR": "2.83", "WRONG": "4√2"},
    "3:30": {"UNCLEAR": "15:30", "WRONG": "3:15"},
    "4.5 x 10^3": {"RIGHT": "4.5e3", "OTHER_FORM": "4500", "WRONG": "4.5 x 10^4"},
    "-5°C": {"RIGHT": "-5|minus five degrees", "OTHER_UNIT": "-5°F", "WRONG": "5 °C"},
    "CO2": {"RIGHT": "CO₂", "WRONG": "oxygen"},
    "Lima": {
        "RIGHT": "Lima is the answer|the capital is Lima",
        "UNCLEAR": "Limma|Lima, Peru|not Lima|Cusco or Lima|thanks",
        "WRONG": "Cusco|It is La Paz",
    },
}


@pytest.mark.parametrize("answer", TYPED)
def test_only_a_clearly_wrong_answer_is_wrong(answer):
    card = CARDS.get(answer)
    answers = card.answers if card else [answer]
    problem = {"statement": card.statement, "exact": card.exact} if card else {}
    expected = {t: verdict for verdict, texts in TYPED[answer].items() for t in texts.split("|")}
    assert {typed: judge(typed, answers, **problem).name for typed in expected} == expected


def test_a_bare_answer_is_in_the_currency_of_its_problem():
    verdicts = [judge(t, ["90"], statement="It costs €72.").name for t in ("€90", "$90", "90")]
    assert verdicts == ["RIGHT", "OTHER_UNIT", "RIGHT"]


PIECES = [*"x1234(),.=+-/^%± \n", " is ", " so ", " or ", " because ", "m", "sqrt", "99999"]


@given(st.lists(st.sampled_from(PIECES), max_size=14).map("".join), st.sampled_from([*TYPED]))
def test_any_typing_gets_a_verdict_and_is_not_taken_for_another_number(typed, answer):
    assert judge(typed, [answer]) in Verdict
    assert not is_accepted(typed, ["70007"])

"""Maths as models write it, as HTML and in a browser."""

import re

import pytest

from support.browser import PHONE
from support.chats import reply, text
from support.server import TOKEN
from tutorlog.adapters.web.prose import Prose

SUBTRACTION = "\\begin{array}{r}\n52 \\\\\n- 17 \\\\\n\\hline\n35\n\\end{array}"
LONG = " + ".join(f"{n}x^{n}" for n in range(9, 1, -1)) + " - 17(x - 3) + 250 = 1000"


def html_of(text):
    return str(Prose().markdown(text))


def words_of(text):
    return re.sub("<[^>]*>", "", html_of(text)).strip()


@pytest.mark.parametrize("margin", ["", "> ", "   ", "> > "])
@pytest.mark.parametrize("lead", ["", "So:\n", "So: ", "1. So:\n"])
@pytest.mark.parametrize("form", ["\\[\n{}\n\\]", "$$\n{}\n$$", "$${}$$", "\\({}\\)", "${}$", "{}"])
def test_no_line_of_a_formula_is_read_as_markdown(form, lead, margin):
    written = re.sub("(?m)^", margin, lead + form.format(SUBTRACTION) + "\nDone.")
    assert html_of(written).count("<mtr") == 3
    assert re.fullmatch(r"(So:\s*)?52\u22121735\s*Done\.", words_of(written))


@pytest.mark.parametrize("line", ["+ b", "* b", "> b", "1. b", "---", "\nb", "    b", "|b|"])
def test_nor_is_any_other_line_that_could_start_a_block(line):
    html = html_of(f"So:\n$$\na\n{line}\n$$")
    assert re.fullmatch(r"<p>So:(<br>\n)?<span[^>]*><math.*</math></span></p>\n", html)


@pytest.mark.parametrize(
    ("written", "formulas", "words"),
    [
        ("$$a=1$$ and $$b=2$$", 2, "a=1 and b=2"),
        ("$$a=1$$ (first)\n\nThen\n\n$$b=2$$", 2, "a=1 (first)\nThen\nb=2"),
        ("$$ opens one.\n\nAs in\n$$\nb\n$$", 1, "$$ opens one.\nAs in\nb"),
        ("```math\na=1\n```", 1, "a=1"),
        ("So $`a=1`$.", 1, "So a=1."),
        (r"It is \boxed{\frac{1}{2}}.", 1, "It is 12."),
        (r"\begin{equation}a=1\label{eq:a}\end{equation}", 1, "a=1"),
        (r"$$\begin{align}a&=1\\[4pt]b&=2\end{align}$$", 1, "a=1b=2"),
        (r"$$a \text{if$b$}$$", 1, "aifb"),
        (r"$0.\overline{36} \not= 4\enclose{longdiv}{8}$", 1, "0.36≠4)8"),
        (r"$$\tag{1} a=2$$", 1, "a=2(1)"),
        ("~~~\n$$\n- a\n$$\n~~~", 0, "$$\n- a\n$$"),
        ("`$$` and\n- `$$`", 0, "$$ and\n\n$$"),
        ("Price ($) or cost ($)", 0, "Price ($) or cost ($)"),
        ("- $5\n- a$", 0, "$5\na$"),
    ],
)
def test_each_formula_is_found_with_its_own_ends(written, formulas, words):
    assert (html_of(written).count("<math"), words_of(written)) == (formulas, words)


def showing(visit, server, words, **device):
    chat = server.start_chat()
    server.post(f"/v1/chats/{chat}/inputs", json=text("Show me.")).raise_for_status()
    step = {"format": "record", "message": reply({"type": "text", "text": words})}
    server.post(f"/v1/chats/{chat}/steps", json=step).raise_for_status()
    page = visit(server, TOKEN, **PHONE, **device)
    page.goto(f"/chats/{chat}")
    return page.locator(".is-reply .prose")


def test_rules_are_drawn_and_a_tag_stands_apart(deck, visit):
    matrix = r"$$\begin{array}{@{}cc|c} \hline 1 & 2 & 3 \\ \cline{2-3} 4 & 5 & 6 \end{array}$$"
    prose = showing(visit, deck, f"So:\n\\[\n{SUBTRACTION}\n\\]\n{matrix} $$y = 7 \\tag{{1}}$$")
    ruled = """(cells, side) => cells.filter(cell => parseFloat(getComputedStyle(cell)[side]))
        .map(cell => cell.textContent).join(" ")"""
    assert prose.locator("mtd").evaluate_all(ruled, "borderTopWidth") == "35 1 2 3 5 6"
    assert prose.locator("mtd").evaluate_all(ruled, "borderRightWidth") == "2 5"
    seven, tag = (prose.get_by_text(part, exact=True).bounding_box() for part in ("7", "(1)"))
    assert tag["x"] - seven["x"] - seven["width"] > 24


def test_on_a_phone_a_long_formula_wraps_or_shows_that_it_goes_on(deck, visit):
    hidden = "box => box.scrollWidth - box.clientWidth"
    cue = "box => getComputedStyle(box).maskImage"
    prose = showing(visit, deck, f"Solve ${LONG}$.\n$${LONG}$$\n$$\\frac{{{LONG}}}{{2}}$$")
    wrapped, fraction = prose.locator("[data-formula=block]").all()
    for box in (prose, wrapped):
        assert (box.evaluate(hidden), box.evaluate(cue)) == (0, "none")
    assert fraction.evaluate(hidden) > 0
    assert "gradient" in fraction.evaluate(cue)

"""Stored text as HTML: formatted, never markup of its own, and at a bounded cost."""

from html.parser import HTMLParser

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tutorlog.adapters.web.prose import MAX_FORMATTED_LENGTH, MAX_SHOWN_LENGTH, Prose


class Parsed(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.text = [], [], ""
        self.feed(str(html))
        self.close()

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes += attributes

    def handle_data(self, data):
        self.text += data


def shown(text):
    return Parsed(Prose().markdown(text))


@pytest.mark.parametrize(
    ("text", "display"),
    [
        (r"$\frac{1}{2}$", "inline"),
        (r"So \(\frac{1}{2}\).", "inline"),
        (r"So $$\frac{1}{2}$$ it is.", "block"),
        ("$$\n\\frac{1}{2}\n$$", "block"),
        ("\\[\nx\n=\n\\frac{1}{2}\n\\]", "block"),
    ],
)
def test_maths_in_each_usual_delimiter(text, display):
    html = shown(text)
    assert "mfrac" in html.tags
    assert ("display", display) in html.attributes


@pytest.mark.parametrize(
    "text",
    [
        "`$x$` is $5 to $6.",
        "It costs $5, so set `$price` to 5.",
        "$5-$10, or 5$ and 6$",
        "It is $5 (in US$).",
        "$5 + $3 = $8",
        "Pay 5 $ now and 6 $ later.",
    ],
)
def test_money_and_code_are_not_maths(text):
    for html in (shown(text), Parsed(Prose().typed(text))):
        assert html.text.strip() == text.replace("`", "")


@pytest.mark.parametrize("text", ["$5$", "$2 xy$", "$ x + 1 $", r"$\$5$", "$5 buys $x$ pens"])
def test_maths_that_looks_like_money(text):
    assert shown(text).tags.count("math") == 1


def test_a_formulas_bars_do_not_split_a_tables_cell():
    html = shown("| a | b | c |\n|-|-|-|\n| $P(A|B)$ | $5 | $6 |\n\n```\n| $a|b$\n```")
    assert html.text.split() == ["a", "b", "c", "P(A|B)", "$5", "$6", "|", "$a|b$"]


def test_what_models_write_survives_the_converter():
    assert shown(r"$15% \text{of 5\%} 80$").text.split() == ["15%of", "5%80"]
    aligned = shown(r"$$\begin{aligned} a &= 1 \\ b &= -2 \end{aligned}$$")
    assert aligned.tags.count("mtr") == 2
    assert "&" not in aligned.text


def test_a_learners_stars_are_kept():
    html = Parsed(Prose().typed("# 2*3*4 is $x^2$"))
    assert html.text.strip() == "# 2*3*4 is x2"
    assert "msup" in html.tags


@pytest.mark.parametrize(
    "text", ["<b>x</b>", r"$\text{<b>x</b>}$", "[<b>x</b>](https://a.example)"]
)
def test_markup_is_shown_as_text(text):
    html = shown(text)
    assert html.text.strip() == "<b>x</b>"
    assert "b" not in html.tags


def test_an_image_becomes_a_link():
    html = shown("![a graph](https://a.example/g.png)")
    assert (html.tags, html.text.strip()) == (["p", "a"], "Image: a graph")


FRAGMENTS = [
    *"$[){}`\"'<>\n|x",
    *("$$", r"\(", r"\)", "](", "![", "&lt;", "&#x3C;", "//a.example", "/chats"),
    *("<script>", "<img src=x onerror=a>", "javascript:a", "data:text/html,a", "https://a.example"),
    *(r"\text{", r"\href{javascript:a}{b}", r"\style{color:red}{b}", r"\class{busy}{b}"),
    *("[a](javascript:a)", "[a](/?token=a)", r'$\color{" id="a}b$', r"$\href{https://a}{b}$"),
]


@given(st.lists(st.sampled_from(FRAGMENTS), max_size=12).map("".join))
def test_no_text_gains_a_script_a_style_or_a_local_link(text):
    for html in map(Parsed, (Prose().markdown(text), Prose().markdown(f"${text}$"))):
        assert not {"script", "img", "style"} & set(html.tags)
        for name, value in html.attributes:
            assert name not in ("style", "class", "id", "src")
            assert not name.startswith("on")
            assert name != "href" or value.startswith("https://")


@pytest.mark.parametrize(
    "latex", [r"\def\a{\a\a}\a", r"\newcommand{\a}{\a\a}\a", "x" * 2001, r"\left(", "x^"]
)
def test_a_formula_that_cannot_be_typeset_is_shown_as_written(latex):
    html = shown(f"${latex}$")
    assert (html.tags, html.text.strip()) == (["p", "code"], latex)


@pytest.mark.parametrize(
    "text",
    [
        "**a** " * MAX_FORMATTED_LENGTH,
        "[a]: https://a.example/" + "a" * 5000 + "\n\n" + "[a] " * 500,
    ],
    ids=["long", "bloated"],
)
def test_a_text_past_a_limit_is_shown_as_typed(text):
    html = shown(text)
    assert html.text.startswith(text[:MAX_SHOWN_LENGTH])
    assert ("more characters are not shown" in html.text) == (len(text) > MAX_SHOWN_LENGTH)


def test_a_response_that_has_used_its_time_formats_nothing_more():
    assert Parsed(Prose(seconds=0).markdown("**<a>**")).text == "**<a>**"

"""Stored text as safe HTML, at a bounded cost."""

import time
from collections.abc import Sequence
from html import escape
from typing import Any

import nh3
from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token
from markupsafe import Markup

from .formulas import formula_rule, shield, unshield
from .maths import mathml

MAX_FORMATTED_LENGTH = 30_000
MAX_SHOWN_LENGTH = 100_000
# Processor time, so that a busy machine does not change what is shown.
_SECONDS_A_TEXT = 0.5
_SECONDS_A_PAGE = 2.0

_TAGS = """
    a blockquote br code em h1 h2 h3 h4 h5 h6 hr li ol p pre s span strong table tbody td th thead
    tr ul math menclose mfrac mi mn mo mover mpadded mphantom mroot mrow mspace msqrt mstyle msub
    msubsup msup mtable mtd mtext mtr munder munderover
"""
_MATHS_ATTRIBUTES = """
    accent columnalign display displaystyle fence form largeop linethickness lspace mathvariant
    maxsize minsize movablelimits notation rspace scriptlevel stretchy width
    data-formula data-line-above data-line-after data-line-under
"""
_CLEANER = nh3.Cleaner(
    tags=set(_TAGS.split()),
    attributes={"a": {"href"}, "ol": {"start"}, "*": set(_MATHS_ATTRIBUTES.split())},
    url_schemes={"http", "https", "mailto"},
    url_relative="deny",
    link_rel="noopener noreferrer nofollow",
    set_tag_attribute_values={"a": {"target": "_blank"}},
)


class _OutOfTime(Exception):
    pass


class Prose:
    """Formats the texts of one response. What is too long or too slow is shown as it was typed."""

    def __init__(self, seconds: float = _SECONDS_A_PAGE) -> None:
        self._seconds_left = seconds

    def markdown(self, text: str) -> Markup:
        return self._render(_MARKDOWN, text)

    def typed(self, text: str) -> Markup:
        """Maths and code, but no other Markdown, which would eat the stars in `2*3*4`."""
        return self._render(_MATHS_ONLY, text)

    def _render(self, parser: MarkdownIt, text: str) -> Markup:
        if len(text) > MAX_FORMATTED_LENGTH:
            return _as_typed(text)
        started = time.thread_time()
        env = {"deadline": started + min(_SECONDS_A_TEXT, self._seconds_left)}
        try:
            _check_time(env)
            html = unshield(parser.render(shield(text), env))
            # A long link reference or a wide table can be repeated at almost no cost in source.
            is_bloated = len(html) > 20 * MAX_FORMATTED_LENGTH
            return _as_typed(text) if is_bloated else Markup(_CLEANER.clean(html))
        except _OutOfTime:
            return _as_typed(text)
        finally:
            self._seconds_left -= time.thread_time() - started


def _as_typed(text: str) -> Markup:
    shown = Markup('<p class="as-typed">{}</p>').format(text[:MAX_SHOWN_LENGTH])
    if (left_out := len(text) - MAX_SHOWN_LENGTH) > 0:
        shown += Markup("<p><em>{:,} more characters are not shown.</em></p>").format(left_out)
    return shown


def _check_time(env: Any) -> None:
    if time.thread_time() >= env["deadline"]:
        raise _OutOfTime


def _time_rule(state: StateBlock | StateInline, *_: Any) -> bool:
    _check_time(state.env)
    return False


def _maths(_: Any, tokens: Sequence[Token], index: int, options: Any, env: Any) -> str:
    _check_time(env)
    token = tokens[index]
    return mathml(unshield(token.content).strip(), display=token.type == "math_block")


def _fence(renderer: Any, tokens: Sequence[Token], index: int, options: Any, env: Any) -> str:
    _check_time(env)
    if tokens[index].info.strip() == "math":
        return mathml(unshield(tokens[index].content).strip(), display=True)
    return renderer.fence(tokens, index, options, env)


def _image_as_link(_: Any, tokens: Sequence[Token], index: int, options: Any, env: Any) -> str:
    """Loading an image would tell its host who is reading."""
    image = tokens[index]
    label = escape(f"Image: {image.content}" if image.content else "Image")
    return f'<a href="{escape(str(image.attrGet("src")))}">{label}</a>'


def _link(_: Any, tokens: Sequence[Token], index: int, options: Any, env: Any) -> str:
    _check_time(env)
    return f'<a href="{escape(str(tokens[index].attrGet("href")))}">'


def _with_maths(parser: MarkdownIt) -> MarkdownIt:
    parser.inline.ruler.before("escape", "formula", formula_rule)
    parser.inline.ruler.before("text", "time", _time_rule)
    parser.block.ruler.before("table", "time", _time_rule)
    for kind in ("math_inline", "math_block"):
        parser.add_render_rule(kind, _maths)
    parser.add_render_rule("fence", _fence)
    parser.add_render_rule("image", _image_as_link)
    parser.add_render_rule("link_open", _link)
    # Rules are compiled on first use, which must not happen in two threads at once.
    parser.render("a", {"deadline": float("inf")})
    return parser


# Underlined headings are off: a lone `=` is more often a line of a formula.
_MARKDOWN = _with_maths(
    MarkdownIt("js-default", {"breaks": True, "maxNesting": 20}).disable("lheading")
)
_MATHS_ONLY = _with_maths(MarkdownIt("zero").enable("backticks"))

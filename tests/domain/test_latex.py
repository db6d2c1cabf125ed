"""The gate sends back LaTeX whose backslashes JSON has eaten."""

import json

import pytest

from support.chats import call, pose, reply
from tutorlog.domain.latex import eaten_command


@pytest.mark.parametrize(
    ("written", "command"),
    [
        (r"Add \frac{1}{3}.", r"\frac"),
        (r"2 \times 3", r"\times"),
        (r"$\beta$", r"\beta"),
        (r"x \rightarrow 0", r"\rightarrow"),
        (r"Is $a \neq b$?", r"\neq"),
        (r"$\tan x$", r"\tan"),
        (r"$$5 \text{ cm}$$", r"\text"),
        (r"Add $\\frac{1}{3}$.\nThen stop.", None),
        (r"$$\ne^x\n$$", None),
        (r"if a:\r\n\ttext = 1\r\n\tto(x)", None),
        (r"It costs $5\ne is $6.\neq 1", None),
    ],
)
def test_only_an_eaten_command_is_found(written, command):
    assert eaten_command(json.loads(f'"{written}"')) == command


def test_the_gate_sends_it_back_for_its_own_tools_and_a_hosts(sqlite_log):
    kind = {"name": "q", "opens": "ask", "closes": "grade", "statement": "s", "shown": ["options"]}
    hosts = call("ask", "a", s="Which?", options=["\frac12"])
    for roles, made in ((None, pose(statement="Add \frac12.")), ({"problems": [kind]}, hosts)):
        step = sqlite_log.record_step(sqlite_log.start_chat(tool_roles=roles).id, reply(made))
        assert (step.open_calls, step.state.pending_problem) == ([], False)
        assert r"`\\frac`" in step.results[0].text

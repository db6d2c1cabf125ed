"""The example's tool roles, and calls whose unlisted arguments all say PRIVATE."""

import tomllib

from .chats import call, reply
from .needs import ROOT

ROLES_FILE = ROOT / "examples/own_tools.toml"
ROLES = tomllib.loads(ROLES_FILE.read_text())
# Names that mean something in the default tools, or in the other tools of these roles.
_NAMES = "statement modelSolution mode target outcome verdict rung missClass prompt title answer"
UNLISTED = dict.fromkeys([*_NAMES.split(), "question", "feedback", "result"], "PRIVATE")


def show(call_id="q"):
    listed = {"question": "What is 2+2?", "options": ["<b>three</b>", "four"], "answer": "SECRET"}
    return call("show_quiz", call_id, **UNLISTED | listed)


def grade(call_id="g"):
    return call("grade_quiz", call_id, **UNLISTED | {"result": "correct", "feedback": "Good."})


def ask(call_id="a"):
    options = [{"label": "Yes", "is_right": "PRIVATE"}]
    return call("ask_student", call_id, **UNLISTED, words="Are you sure?", options=options)


def post(server, chat, route, **body):
    return server.post(f"/v1/chats/{chat}/{route}", json=body).raise_for_status().json()


def step(server, chat, *blocks, **body):
    return post(server, chat, "steps", format="record", message=reply(*blocks), **body)

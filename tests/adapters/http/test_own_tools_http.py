"""A host's own tools over HTTP, and all that a learner's token can get of them."""

import copy

import pytest

from support.chats import call, record, reply, result, text, user
from support.own_tools import ROLES, ROLES_FILE, ask, grade, post, show, step
from support.server import serving

STUCK = record(user("Go."), reply(show()), result("q", "show_quiz", "No.", error=True))


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("roles") / "chats.db") as server:
        yield server


def test_only_the_service_names_roles(api):
    learner = api.learner("l")
    assert api.post("/v1/chats", json={"tool_roles": ROLES}, headers=learner).status_code == 403
    # It would make a question of a private tool named `recall`.
    assert api.post("/v1/chats", json={"kind": "teach"}, headers=learner).status_code == 403
    assert api.post("/v1/chats", json={"tool_roles": {"questions": [1]}}).status_code == 422
    for route, key in (("imports", "record"), ("repairs", "history")):
        answer = api.post(f"/v1/{route}", json={key: STUCK, "tool_roles": ROLES}).json()
        assert [finding["kind"] for finding in answer["findings"]] == ["phantom_problem"]


def test_serve_gives_its_roles_to_a_learners_chat_and_its_tutor_stores_nothing_there(tmp_path):
    with serving(tmp_path / "chats.db", "--tool-roles", ROLES_FILE) as api:
        learner = api.learner("l")
        chat = api.post("/v1/chats", json={}, headers=learner).json()["id"]
        refused = api.post(f"/v1/chats/{chat}/turns", json=text("Hi."), headers=learner)
        assert (refused.status_code, refused.json()["code"]) == (409, "foreign_tools")
        assert api.get(f"/v1/chats/{chat}").json()["version"] == 1


def test_a_held_lease_with_a_retraction_and_an_approval(api):
    chat = api.start_chat(learner="l")
    turn = {"turn_id": post(api, chat, "lease?hold=true", **text("Hi."))["turn_id"]}
    assert step(api, chat, text("Rude."), **turn)["state"]["turn_running"]
    assert post(api, chat, "retraction", **turn)["needs_continuation"]
    step(api, chat, call("pay", "c"), **turn)
    state = post(api, chat, "approvals", call_id="c", **turn)
    assert state["open_calls"][0]["awaiting"] == "approval"
    for route in ("approvals", "retraction"):
        answer = api.post(f"/v1/chats/{chat}/{route}", json={}, headers=api.learner("l"))
        assert answer.status_code == 403


def all_that_shows(api, chat, learner):
    """Every GET route that there is, the page and its pieces, and the answers to refused inputs."""
    paths = [
        path for path, ways in api.get("/openapi.json").json()["paths"].items() if "get" in ways
    ]
    paths += ["/", "/chats/{chat_id}", "/chats/{chat_id}/replay"]
    paths += [f"/page/chats/{chat}/{piece}" for piece in ("update", "earlier?cursor=999", "turn")]
    named = {"chat_id": chat, "learner": "l", "position": 1, "index": 0}
    answers = [api.get(path.format(**named), headers=learner) for path in paths]
    for route in (f"/v1/chats/{chat}/inputs", f"/v1/chats/{chat}/turns"):
        wrong = {"type": "answer", "call_id": "none", "text": "So."}
        answers.append(api.post(route, json=wrong, headers=learner))
    assert {answer.status_code for answer in answers} <= {200, 204, 403, 404, 409}
    assert any("<html" in answer.text and "2+2" in answer.text for answer in answers)
    return " ".join(answer.text for answer in answers)


@pytest.mark.parametrize("verdict", ["feedback", "answer"])
def test_no_unlisted_argument_reaches_a_learner(api, verdict):
    roles = copy.deepcopy(ROLES)
    roles["problems"][0]["verdict"] = verdict
    learner = api.learner(f"l-{verdict}")
    chat = api.start_chat(learner=f"l-{verdict}", tool_roles=roles)
    grading = grade()
    grading["arguments"].update({"feedback": "PRIVATE", verdict: "SECRET verdict"})

    def send(**given):
        return api.post(f"/v1/chats/{chat}/inputs", json=given, headers=learner).status_code

    def assert_hidden():
        shown = all_that_shows(api, chat, learner)
        assert "PRIVATE" not in shown
        assert "SECRET" not in shown

    step(api, chat, show(), show("refused"), call("recall", "r", prompt="PRIVATE"))
    for call_id in "qr":
        post(api, chat, "results", call_id=call_id, text="PRIVATE", details="PRIVATE")
    step(api, chat, grading, ask())
    post(api, chat, "approvals", call_id="g")
    assert_hidden()
    post(api, chat, "results", call_id="g", text="PRIVATE", is_error=True)
    assert send(type="answer", call_id="a", text="Yes") == 200
    step(api, chat, grading)
    post(api, chat, "dismissal", problem_call_id="q")
    post(api, chat, "results", call_id="g", text="PRIVATE")
    assert [send(**text("More.")), send(type="edit", text="Again.")] == [200, 200]
    assert_hidden()

    for made in (show("second"), grading):
        step(api, chat, made)
        post(api, chat, "results", call_id=made["id"], text="PRIVATE")
    assert send(type="regenerate") == 409
    shown = all_that_shows(api, chat, learner)
    assert ("PRIVATE" in shown, "SECRET verdict" in shown) == (False, True)

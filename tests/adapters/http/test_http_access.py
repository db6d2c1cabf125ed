"""Who can reach what."""

import re
import stat
import subprocess
import time
from collections import defaultdict
from pathlib import Path

import httpx
import pytest

from support.chats import SOLUTION, TUTORLOG, pose, reply, text
from support.server import TOKEN, bearer, serving
from tutorlog.adapters.http.tokens import Holder, Tokens

FOR_LEARNERS = {
    "GET /v1/attempts",
    "GET /v1/chats",
    "POST /v1/chats",
    "GET /v1/tutor",
    "GET /v1/learners/{learner}/progress",
    "GET /v1/chats/{chat_id}",
    "GET /v1/chats/{chat_id}/problem",
    "GET /v1/chats/{chat_id}/messages",
    "GET /v1/chats/{chat_id}/turn",
    "POST /v1/chats/{chat_id}/inputs",
    "POST /v1/chats/{chat_id}/dismissal",
    "POST /v1/chats/{chat_id}/turns",
    "POST /v1/chats/{chat_id}/stop",
    "POST /v1/ag-ui",
    "POST /v1/vercel/chat",
    "GET /v1/vercel/chat/{chat_id}",
    "GET /v1/vercel/chat/{chat_id}/stream",
}
# The chat has no photo, so its owner gets a 404 too.
PHOTO = "GET /v1/chats/{chat_id}/images/{position}/{index}"


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("access") / "chats.db") as api:
        yield api


@pytest.fixture
def chat(api):
    chat = api.start_chat(learner="owner", title="Private")
    api.post(f"/v1/chats/{chat}/steps", json={"format": "record", "message": reply(pose())})
    return chat


def walk(api, chat, headers):
    """The answer of every route in the OpenAPI document."""
    names = defaultdict(lambda: "1", chat_id=chat, learner="owner")
    paths = api.get("/openapi.json").json()["paths"]
    with httpx.Client(base_url=api.url, headers=headers, trust_env=False) as client:
        return {
            f"{method.upper()} {path}": client.request(method, path.format_map(names), json={})
            for path, methods in paths.items()
            for method in methods
        }


def minted(learner="owner", expires_at=2**40, service_token=TOKEN):
    return Tokens(service_token).mint(Holder("learner", learner, None, expires_at, ("an-id",)))


def forged():
    return f"{minted().rpartition('.')[0]}.{minted('other').rpartition('.')[2]}"


@pytest.mark.parametrize(
    "headers",
    [
        {},
        bearer("guess"),
        bearer(minted(expires_at=int(time.time()) - 1)),
        bearer(minted(service_token="another service's token")),
        bearer(forged()),
    ],
    ids=["none", "wrong", "expired", "foreign", "forged"],
)
def test_without_a_good_token_only_the_health_check_answers(api, chat, headers):
    statuses = {route: answer.status_code for route, answer in walk(api, chat, headers).items()}
    assert statuses.pop("GET /healthz") == 200
    assert len(statuses) > 20
    assert set(statuses.values()) == {401}


def test_another_learner_reaches_nothing_of_a_chat(api, chat):
    before = api.get(f"/v1/chats/{chat}").json()
    other = api.learner("other")
    answers, unknown = walk(api, chat, other), walk(api, "nope", other)
    for route, answer in answers.items():
        if route not in {*FOR_LEARNERS, PHOTO, "GET /healthz"}:
            assert answer.status_code == 403, route
        elif "{chat_id}" in route:
            assert answer.status_code == 404, route
            assert answer.text.replace(chat, "nope") == unknown[route].text
        else:
            assert chat not in answer.text, route
    for query in ("/v1/chats?learner=owner", "/v1/attempts?learner=owner"):
        assert api.get(query, headers=other).status_code == 403
    assert api.get(f"/v1/attempts?chat={chat}", headers=other).status_code == 404
    for settings in ({"learner": "owner"}, {"id": "chosen"}):
        assert api.post("/v1/chats", json=settings, headers=other).status_code == 403
    assert api.get(f"/v1/chats/{chat}").json() == before


def test_the_owner_gets_the_learners_routes_and_never_the_solution(api, chat):
    answers = walk(api, chat, api.learner("owner"))
    reached = {route for route, answer in answers.items() if answer.status_code not in (403, 404)}
    assert reached == {*FOR_LEARNERS, "GET /healthz"}
    assert answers["POST /v1/chats"].json()["learner"] == "owner"
    assert not any(SOLUTION in answer.text for answer in answers.values())


def test_keys_belong_to_their_holder(api):
    key = {"Idempotency-Key": "same"}
    holders = [api.learner("a"), api.learner("b"), api.learner("a"), bearer(TOKEN)]
    a, b, a_again, service = (
        api.post("/v1/chats", json={}, headers=holder | key).json()["id"] for holder in holders
    )
    assert a == a_again
    assert len({a, b, service}) == 3


def test_a_learners_body_is_limited(api, chat):
    body = text("x" * 2**20)
    assert (
        api.post(f"/v1/chats/{chat}/inputs", json=body, headers=api.learner("owner")).status_code
        == 413
    )


def test_a_chat_that_changes_hands_while_a_body_is_on_its_way_is_out_of_reach(api, chat):
    def slowly():
        yield b'{"type": "text", '
        api.patch(f"/v1/chats/{chat}", json={"learner": "other"}).raise_for_status()
        yield b'"text": "Mine?"}'

    sent = api.post(f"/v1/chats/{chat}/inputs", content=slowly(), headers=api.learner("owner"))
    assert sent.status_code == 404


def test_a_cookie_writes_only_from_the_same_origin(api):
    signed_in = httpx.get(api.url, params={"token": minted()}, trust_env=False)
    cookie = {"Cookie": signed_in.headers["set-cookie"].partition(";")[0]}
    for headers, status in [
        ({"Origin": api.url}, 201),
        ({"Sec-Fetch-Site": "same-origin"}, 201),
        ({"Sec-Fetch-Site": "same-site", "Origin": api.url}, 403),
        ({"Origin": "http://elsewhere.example"}, 403),
        ({}, 403),
    ]:
        sent = httpx.post(f"{api.url}/v1/chats", json={}, headers=cookie | headers, trust_env=False)
        assert sent.status_code == status


def test_without_a_token_it_makes_one_keeps_it_private_and_binds_to_loopback(sqlite_db):
    links = []
    for _ in range(2):
        command = [TUTORLOG, "serve", "--db", sqlite_db, "--port", "0"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
            try:
                printed = server.stdout.readline() + server.stdout.readline()
                url, token = re.search(r"(http://127\.0\.0\.1:\d+)/\?token=(\S+)", printed).groups()
                answer = httpx.get(f"{url}/v1/feed", headers=bearer(token), trust_env=False)
                links.append((token, answer.status_code))
            finally:
                server.kill()
    token_file = Path(f"{sqlite_db}.token")
    assert links == [(token_file.read_text().strip(), 200)] * 2
    assert stat.S_IMODE(token_file.stat().st_mode) == 0o600

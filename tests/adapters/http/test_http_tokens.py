"""How tokens end, and how fast a learner may write."""

import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from support.chats import text
from support.server import TOKEN, bearer, serving
from tutorlog import TutorLog


@pytest.fixture(scope="module")
def db(tmp_path_factory):
    return tmp_path_factory.mktemp("tokens") / "chats.db"


@pytest.fixture(scope="module")
def api(db):
    with serving(db, TUTORLOG_RATE_LIMIT="3/hour") as api:
        yield api


def mint(api, by=TOKEN, **wanted):
    return api.post("/v1/tokens", json=wanted, headers=bearer(by)).raise_for_status().json()


def status(api, token):
    return api.get("/v1/chats", headers=bearer(token)).status_code


def sign_in(api, token):
    (session,) = httpx.get(api.url, params={"token": token}, trust_env=False).cookies.values()
    return session


def test_access_ends_on_another_server_and_so_do_streams(api, db):
    admin, kept = (mint(api, scope="admin", tenant="north") for _ in range(2))
    erased, namesake = (mint(api, learner="gone", tenant=t)["token"] for t in ("north", "south"))
    session = sign_in(api, kept["token"])
    ended = [admin["token"], mint(api, admin["token"], learner="l-1")["token"], erased, session]
    following = bearer(admin["token"]) | {"Accept": "text/event-stream"}
    with (
        serving(db) as other,
        other.stream("GET", "/v1/feed", headers=following) as stream,
        ThreadPoolExecutor() as threads,
    ):
        reading = threads.submit(stream.read)
        assert [status(other, token) for token in ended] == [200] * 4
        assert not reading.done()
        api.delete(f"/v1/tokens/{admin['id']}").raise_for_status()
        api.delete("/page/session", headers=bearer(session)).raise_for_status()
        with TutorLog(db) as log:
            log.erase(learner="gone", tenant="north")
        deadline = time.monotonic() + 5
        assert status(api, admin["token"]) == 401
        reading.result(timeout=5)
        while {status(other, token) for token in ended} != {401}:
            assert time.monotonic() < deadline
            time.sleep(0.1)
        anew = mint(api, learner="gone", tenant="north")["token"]
        assert [status(other, token) for token in (kept["token"], namesake, anew)] == [200] * 3
        assert other.get("/", params={"token": erased}).status_code == 401


def test_a_turns_stream_ends_with_its_token(api):
    chat, token = api.start_chat(learner="watcher"), mint(api, learner="watcher")
    api.post(f"/v1/chats/{chat}/lease", json=text("Hi")).raise_for_status()
    with api.stream("GET", f"/v1/chats/{chat}/turn", headers=bearer(token["token"])) as stream:
        lines = stream.iter_lines()
        assert next(lines) == "event: turn"
        api.delete(f"/v1/tokens/{token['id']}").raise_for_status()
        assert "event: end" not in list(lines)
    assert api.get(f"/v1/chats/{chat}").json()["turn_running"]
    assert "Traceback" not in api.logs()


def test_a_learners_id_is_decoded_once(api):
    learner = api.learner("a/%41")
    assert api.get("/v1/learners/a%2F%2541/progress", headers=learner).status_code == 200


def test_a_tenant_mints_and_revokes_only_its_own(api):
    admin = mint(api, scope="admin", tenant="north", expires_in=60)
    own = mint(api, admin["token"], scope="read", expires_in=3600)
    assert (own["tenant"], own["expires_at"]) == ("north", admin["expires_at"])
    headers = bearer(admin["token"])
    wider = api.post("/v1/tokens", json={"scope": "admin", "tenant": "south"}, headers=headers)
    assert wider.status_code == 403
    for foreign in (mint(api, scope="read", tenant="south"), mint(api, scope="read")):
        assert api.delete(f"/v1/tokens/{foreign['id']}", headers=headers).status_code == 404
        assert status(api, foreign["token"]) == 200
    mistyped = own["id"][:-1] + ("1" if own["id"][-1] == "0" else "0")
    assert api.delete(f"/v1/tokens/{mistyped}").status_code == 404
    assert api.delete(f"/v1/tokens/{own['id']}", headers=headers).status_code == 204
    assert status(api, own["token"]) == 401
    for unfit in ({}, {"scope": "read", "learner": "l-1"}):
        assert api.post("/v1/tokens", json=unfit).status_code == 422


def test_a_learners_writes_share_one_limit_on_the_api_and_the_page(api):
    learner = api.learner("fast", tenant="north")
    chat = api.post("/v1/chats", json={}, headers=learner).json()["id"]
    for _ in range(2):
        api.post(f"/v1/chats/{chat}/inputs", json=text("Hi"), headers=learner).raise_for_status()
    again = api.learner("fast", tenant="north")
    for path in ("/v1/chats", *(f"/{p}/chats/{chat}/turns" for p in ("v1", "page"))):
        refused = api.post(path, json=text("Hi"), headers=again)
        assert refused.status_code == 429
        assert 3500 < int(refused.headers["Retry-After"]) <= 3600
    assert api.get(f"/v1/chats/{chat}", headers=again).json()["message_count"] == 2
    assert api.post(f"/v1/chats/{chat}/inputs", json=text("Hi")).status_code == 200
    namesake = api.learner("fast", tenant="south")
    assert api.post("/v1/chats", json={}, headers=namesake).status_code == 201
    assert api.delete("/page/session", headers=again).status_code == 204

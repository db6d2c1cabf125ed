"""The HTTP API, on real server processes."""

import json
import signal
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from urllib.parse import quote

import pytest

from support.chats import CASES, call, case, json_lines, pose, record, reply, text, user
from support.server import TOKEN, serving


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("http") / "chats.db", CASES / "stuck-slot.json") as api:
        yield api


def step(*blocks, **fields):
    return {"format": "record", "message": reply(*blocks), **fields}


def streamed(response):
    """Each server-sent event's id and data."""
    for line in (lines := response.iter_lines()):
        if line.startswith("data: "):
            yield int(next(lines).removeprefix("id: ")), json.loads(line.removeprefix("data: "))


def test_a_service_drives_a_turn_under_a_lease(api):
    chat = f"/v1/chats/{api.start_chat(learner='driver', picks=[{'id': 's', 'name': 'Skill'}])}"
    turn = {"turn_id": api.post(f"{chat}/lease", json=text("Go.")).json()["turn_id"]}
    second = api.post(f"{chat}/lease", json=text("Me too."))
    assert (second.status_code, second.json()["code"]) == (409, "turn_running")
    assert api.put(f"{chat}/lease", json=turn).json()["state"]["turn_running"]

    answer = api.post(f"{chat}/steps", json=step(pose(target=["Skill"]), call("read", "r"), **turn))
    assert [c["call_id"] for c in answer.json()["open_calls"]] == ["r"]
    state = api.post(f"{chat}/results", json={"call_id": "r", "text": "Notes.", **turn}).json()
    assert (state["turn_running"], state["status"]) == (False, "Problem waiting")
    assert api.delete(f"{chat}/lease", params=turn).json() == api.get(chat).json() == state
    assert api.get(f"{chat}/problem").json() == state["active_problem"]
    assert api.get(f"{chat}/transcript?format=openai").json()["messages"][-1]["role"] == "tool"
    assert len(api.get("/v1/attempts?learner=driver&skill=s").json()["items"]) == 1
    assert api.get("/v1/chats?learner=driver&pending_problem=true").json()["items"] == [state]

    assert api.post(f"{chat}/dismissal", json={"problem_call_id": "p1"}).status_code == 200
    assert api.get(f"{chat}/problem").json() is None
    assert api.patch(chat, json={"title": "Renamed"}).json()["title"] == "Renamed"
    assert api.delete(chat).status_code == 204
    assert api.get(f"{chat}/events").json()["code"] == "erased_chat"


def test_imports_answer_with_findings_and_any_id_can_be_reached(api):
    odd = "a/b %2F?\0é"
    body = {"record": {**case("stuck-slot"), "id": odd}, "learner": odd}
    imported = api.post("/v1/imports", content=json.dumps(body).encode("utf-16")).json()
    assert {finding["kind"] for finding in imported["findings"]} == {
        "frozen_gate",
        "phantom_problem",
    }
    exported = api.get(f"/v1/chats/{quote(odd, safe='')}/export").json()
    assert exported == {**body["record"], "learner": odd}
    assert api.post("/v1/imports", json=exported).json()["outcome"] == "unchanged"
    assert api.delete(f"/v1/learners/{quote(odd, safe='')}").json() == {"erased": [odd]}
    assert "skipped" in api.post("/v1/imports", json=exported).json()["detail"]


@pytest.mark.parametrize(
    ("request_line", "body", "status", "named"),
    [
        ("POST /v1/chats", "{", 400, "cut short"),
        ("POST /v1/chats", '{"title": 5}', 422, "title"),
        ("POST /v1/chats", '{"titel": ""}', 422, "titel"),
        ("POST /v1/chats", '{"id": "stuck-slot"}', 409, "already exists"),
        ("POST /v1/chats", "[" * 9999, 413, "200 levels"),
        ("POST /v1/chats", " " * (64 * 2**20 + 1), 413, "64 MiB"),
        ("POST /v1/chats/nope/inputs", '{"type": "next"}', 404, "'nope'"),
        ("POST /v1/chats/stuck-slot/inputs", '{"type": "text"}', 422, "text"),
        ("POST /v1/chats/stuck-slot/inputs", '{"type": "continue"}', 409, "owes no reply"),
        ("POST /v1/chats/stuck-slot/results", '{"call_id": "p3", "text": ""}', 409, "'p3'"),
        ("POST /v1/imports", json.dumps(record(user("x"), id="stuck-slot")), 409, "message 0"),
        ("POST /v1/imports", '{"record": [], "learnr": "l"}', 422, "learnr"),
        ("POST /v1/imports", '{"record": 5}', 422, "not a chat record"),
        ("GET /v1/chats?limit=0", None, 422, "limit"),
        ("GET /v1/chats?cursor=zzz", None, 422, "cursor"),
        ("GET /v1/nothing", None, 404, "Not Found"),
    ],
    ids=range(16),
)
def test_bad_requests_get_problem_details_that_name_the_cause(
    api, request_line, body, status, named
):
    response = api.request(*request_line.split(), content=body)
    assert response.headers["content-type"] == "application/problem+json"
    assert (response.status_code, response.json()["status"]) == (status, status)
    assert named in response.json()["detail"]
    assert api.get("/v1/chats/stuck-slot").json()["message_count"] == 13


def test_what_is_nested_to_the_limit_can_be_read_back_everywhere(api):
    deep = json.loads("[" * 194 + "0" + "]" * 194)
    chat = f"/v1/chats/{api.start_chat()}"
    for _ in range(2):
        body, key = step(call("read", "r", a=deep)), {"Idempotency-Key": chat}
        answer = api.post(f"{chat}/steps", json=body, headers=key).raise_for_status()
        assert answer.json()["open_calls"][0]["arguments"] == {"a": deep}
    for path in ("events", "export", "transcript?format=anthropic"):
        assert "[" * 194 in api.get(f"{chat}/{path}").text
    assert api.delete(chat).status_code == 204


def test_simultaneous_reads_each_get_their_own_chat_or_error(api):
    chats = [*(api.start_chat() for _ in range(6)), "nope"] * 10
    with ThreadPoolExecutor(14) as pool:
        answers = pool.map(lambda chat: api.get(f"/v1/chats/{chat}").json(), chats)
        assert [a.get("id") or a["detail"].split("'")[1] for a in answers] == chats


def test_half_a_surrogate_pair_is_ordinary_text(api):
    chat = api.post("/v1/chats", content=rb'{"title": "a\ud83d"}').json()
    assert chat["title"] == "a\ufffd"


def test_the_feed_streams_and_resumes_from_the_last_event_id(api):
    accept = {"Accept": "text/event-stream"}
    polled = api.get("/v1/feed?limit=1000").json()
    with api.stream("GET", "/v1/feed", headers={**accept, "Last-Event-ID": "2"}) as response:
        events = streamed(response)
        rest = [item for item in polled["items"] if item["position"] > 2]
        assert list(islice(events, len(rest))) == [(item["position"], item) for item in rest]
        chat = api.start_chat()
        assert next(events)[1]["chat_id"] == chat


def test_two_servers_share_one_gate_and_one_set_of_keys(db):
    with serving(db) as first, serving(db) as second:
        chat, servers = first.start_chat(), [first, second] * 8

        def post(number):
            return servers[number].post(f"/v1/chats/{chat}/steps", json=step(pose(f"p{number}")))

        with ThreadPoolExecutor(16) as pool:
            errored = [r.json()["results"][0]["is_error"] for r in pool.map(post, range(16))]
        assert sorted(errored) == [False] + [True] * 15
        counts = second.get(f"/v1/chats/{chat}").json()["calls"]
        assert counts == {"acked": 1, "errored": 15, "dangling": 0}

        for path, body, other in [
            (f"/v1/chats/{chat}/inputs", text("Once."), text("Twice.")),
            ("/v1/chats", {"title": "Once"}, {"title": "Twice"}),
            ("/v1/tokens", {"learner": "a"}, {"learner": "b"}),
        ]:
            key = {"Idempotency-Key": path}
            answers = [server.post(path, json=body, headers=key) for server in (first, second)]
            assert answers[0].raise_for_status().json() == answers[1].json()
            assert second.post(path, json=other, headers=key).json()["code"] == "key_reused"
        assert [s["message_count"] for s in first.get("/v1/chats").json()["items"]] == [0, 33]


def test_it_logs_json_without_text_or_tokens_and_shuts_down_cleanly(sqlite_db):
    with serving(sqlite_db) as api:
        chat = api.start_chat()
        sent = api.post(f"/v1/chats/{chat}/inputs", json=text("zebra"))
        api.get(f"/v1/nothing?token={TOKEN}")
        metrics = api.get("/metrics").text
        assert 'method="POST",route="/v1/chats/{chat_id}/inputs",status="200"} 1.0' in metrics
        with api.stream("GET", "/v1/feed", headers={"Accept": "text/event-stream"}) as response:
            api.process.send_signal(signal.SIGTERM)
            assert len(list(streamed(response))) in (0, 2)
        assert api.process.wait(30) == 0
        logged = {"chat_id": chat, "request_id": sent.headers["x-request-id"], "status": 200}
        assert any(logged.items() <= line.items() for line in json_lines(api.logs()))
        assert "zebra" not in api.logs()
        assert TOKEN not in api.logs() + api.process.stdout.read()

"""Walks every route and page of the app with each kind of token. Nothing may cross."""

import json
import re
from dataclasses import dataclass

import pytest
from fastapi.routing import iter_route_contexts

from support.chats import SOLUTION, case, conclude, pose, reply, text
from support.databases import sql
from support.server import TOKEN, bearer, serving
from tutorlog import TutorLog
from tutorlog.adapters.http.access import ServiceRoute
from tutorlog.adapters.http.app import create_app

OPEN = {"/healthz", "/docs", "/docs/oauth2-redirect", "/openapi.json"}
# Every text of a tenant's holds its mark.
MARKS = {"north": "boreal", "south": "austral", None: "equatorial"}
# An AG-UI event has `metadata` of the protocol's own.
PRIVATE = re.compile(
    r'privately|"(metadata|source|finding_counts|findings)"(?!: {"@ag-ui/client")|frozen_gate'
)


@pytest.fixture(scope="module")
def routes(tmp_path_factory):
    with TutorLog(tmp_path_factory.mktemp("routes") / "chats.db") as log:
        found = iter_route_contexts(create_app(log, TOKEN).routes)
        return [r for r in found if r.methods and r.path not in OPEN]


@dataclass
class World:
    api: object
    db: object
    routes: list
    count: int = 0

    def chat(self, tenant, learner="l-1", *, is_damaged=False):
        """It has a source, findings, metadata, usage, a concluded problem and a hidden solution."""
        self.count += 1
        mark = MARKS[tenant] + ("" if learner == "l-1" else "-classmate")
        chat, about = f"{mark}-{self.count}", {"statement": mark, "target": [mark]}
        settings = {"id": chat, "title": mark, "tenant": tenant, "metadata": {"privately": mark}}
        file = json.dumps({**case("stuck-slot"), **settings, "learner": learner})
        self.api.post(f"/page/imports?name=privately-{mark}.json", content=file).raise_for_status()
        with TutorLog(self.db) as log:
            log.record_step(chat, reply(pose("a", **about, modelSolution="shown"), model=mark))
            log.record_step(chat, reply(conclude("b"), pose("c", **about)))
            state = log.state(chat)
        assert all((state.source, state.metadata, state.finding_counts, state.active_problem))
        if is_damaged:
            sql(self.db, f"UPDATE tutorlog_chats SET rules = 999 WHERE chat_id = '{chat}'")
        return chat

    def walk(self, token, chat, **query):
        """By method and path, the answers to a body of each shape that a route might take."""
        names = {"chat_id": chat, "learner": "l-1"}
        query |= {"chat": chat, "format": "openai", "cursor": "99", "name": "a.json"}
        message = {"id": "m", "role": "user", "parts": [text("Hi")], "content": "Hi"}
        front_end = {"id": chat, "threadId": chat, "runId": "r", "messages": [message]}
        answers = {}
        # Reads come before a lease could hold up a stream, and erasure comes last.
        for route in sorted(
            self.routes, key=lambda r: ("DELETE" in r.methods, "GET" not in r.methods)
        ):
            path = re.sub(r"{(\w+).*?}", lambda name: names.get(name[1], "1"), route.path)
            for method in route.methods - {"HEAD"}:
                if route.path == "/page/session":
                    continue
                uncut = {name: value for name, value in query.items() if name != "cursor"}
                asked = [{"params": {}}, {"params": query}, {"params": uncut}]
                if method != "GET":
                    bodies = ({}, text("Hi"), {"problem_call_id": "c"}, front_end)
                    asked = [{"params": query, "json": body} for body in bodies]
                answers[f"{method} {route.path}"] = [
                    self.api.request(method, path, headers=bearer(token), **each) for each in asked
                ]
        return answers

    def token(self, scope, tenant):
        wanted = {
            "scope": scope,
            "tenant": tenant,
            "learner": "l-1" if scope == "learner" else None,
        }
        return self.api.post("/v1/tokens", json=wanted).raise_for_status().json()["token"]

    def others(self, tenant):
        with TutorLog(self.db) as log:
            return [entry for entry in log.feed(limit=1000) if entry.tenant != tenant]


@pytest.fixture(scope="module")
def world(tmp_path_factory, routes):
    db = tmp_path_factory.mktemp("tenants") / "chats.db"
    with serving(db, TUTORLOG_RATE_LIMIT="off") as api:
        yield World(api, db, routes)


def test_every_route_has_the_guard(routes):
    assert len(routes) > 40
    assert [r.path for r in routes if not isinstance(r.original_route, ServiceRoute)] == []


@pytest.mark.parametrize(
    ("scope", "tenant"),
    [("learner", "north"), ("learner", None), ("read", "north"), ("admin", "north")],
)
def test_nothing_crosses(world, scope, tenant):
    foreign = [world.chat(other) for other in MARKS if other != tenant]
    if scope == "learner":
        foreign.append(world.chat(tenant, "l-2"))
    unseen = [chat.rpartition("-")[0] for chat in foreign]
    own, before = world.chat(tenant), world.others(tenant)
    token = world.token(scope, tenant)

    seen = world.walk(token, own)
    assert MARKS[tenant] in seen["GET /v1/chats"][0].text
    assert seen["GET /chats/{chat_id}"][0].status_code == 200
    for route, answers in seen.items():
        for answer in answers:
            assert answer.status_code < 500, route
            assert not any(mark in answer.text for mark in unseen), route
            assert scope == "admin" or SOLUTION not in answer.text, route
            assert scope != "learner" or not PRIVATE.search(answer.text), route
            assert scope != "read" or route.startswith("GET") or answer.status_code == 403, route

    for chat in foreign:
        asked = {"tenant": "south"} if chat is foreign[0] else {}
        unknown = world.walk(token, "nowhere", **asked)
        for route, answers in world.walk(token, chat, **asked).items():
            for answer, usual in zip(answers, unknown[route], strict=True):
                assert answer.status_code == usual.status_code, route
                # An id that was sent may come back.
                said = re.sub("|".join(foreign), "", answer.text)
                assert not any(mark in said for mark in unseen), route
                if "{chat_id}" in route:
                    assert answer.status_code in (403, 404), route
                    assert answer.text.replace(chat, "nowhere") == usual.text, route
    assert world.others(tenant) == before


def test_a_read_token_without_a_tenant_reads_every_tenants_models_and_no_event(world):
    chat = world.chat("south")
    seen = world.walk(world.token("read", None), chat)
    assert seen["GET /v1/chats/{chat_id}"][0].json()["metadata"] == {"privately": "austral"}
    for path in ("skills", "usage", "attempts", "chats/{chat_id}/report"):
        assert seen[f"GET /v1/{path}"][0].status_code == 200
    for path in ("feed", *(f"chats/{{chat_id}}/{p}" for p in ("events", "transcript", "export"))):
        assert seen[f"GET /v1/{path}"][1].status_code == 403
    assert not any(SOLUTION in answer.text for answers in seen.values() for answer in answers)


def test_a_learner_cannot_search_or_set_what_is_hidden(world):
    world.chat("north")
    learner = bearer(world.token("learner", "north"))
    assert world.api.get("/v1/chats?q=privately").json()["items"]
    assert not world.api.get("/v1/chats?q=privately", headers=learner).json()["items"]
    for query in ("finding=frozen_gate", "has_findings=true"):
        assert world.api.get(f"/v1/chats?{query}", headers=learner).status_code == 403
    assert world.api.post("/v1/chats", json={"metadata": {}}, headers=learner).status_code == 403


def test_a_chosen_id_tells_nothing_of_another_tenants(world):
    api, taken = world.api, world.chat("south")
    admin = bearer(world.token("admin", "north"))
    started = api.post("/v1/chats", json={"id": taken}, headers=admin).json()
    assert (started["tenant"], started["id"] != taken) == ("north", True)
    assert api.post("/v1/chats", json={"id": taken}, headers=admin).status_code == 409
    saved = {**case("stuck-slot"), "id": world.chat("south")}
    imported = api.post("/v1/imports", json=saved, headers=admin).json()
    assert (imported["tenant"], imported["outcome"]) == ("north", "created")
    dropped = api.post("/page/imports?name=a.json", json={**saved, "id": "new"}, headers=admin)
    assert dropped.status_code == 200
    assert api.get("/v1/chats?q=-new").json()["items"][0]["tenant"] == "north"


def test_only_its_own_tenant_learns_of_a_chat_that_cannot_be_read(world):
    path = f"/v1/chats/{world.chat('south', is_damaged=True)}"
    north, south = (bearer(world.token("admin", tenant)) for tenant in ("north", "south"))
    assert [world.api.get(path, headers=h).status_code for h in (north, south)] == [404, 503]
    assert [world.api.delete(path, headers=h).status_code for h in (north, south)] == [404, 204]


def test_the_page_shows_the_service_a_chats_tenant_and_metadata(world):
    replay = world.api.get(f"/chats/{world.chat('north')}/replay").text
    assert "· north" in replay
    assert "<dd>privately: boreal<br>" in replay

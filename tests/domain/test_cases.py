"""The example records, with model-labelled states, and public logs with known counts."""

import json
from collections import Counter

import pytest

from support.chats import CASES, case, cli, json_lines
from support.databases import sql
from support.needs import ROOT, public_data

EXPECTED = json.loads((ROOT / "tests" / "cases.expected.json").read_text())


def labelled_part(report):
    problem = report["active_problem"]
    return {name: report.get(name) for name in EXPECTED["empty"]} | {
        "active_problem": problem and {name: problem[name] for name in ("call_id", "statement")},
        "finding_kinds": sorted({finding["kind"] for finding in report["findings"]}),
    }


def test_inspect_gives_every_expected_state():
    reports = json_lines(cli("inspect", CASES, "--json", check=True).stdout)
    assert {report["id"]: labelled_part(report) for report in reports} == EXPECTED


def test_import_stores_every_expected_state_and_exports_it_whole(db, log):
    cli("import", CASES, "--db", db, check=True)
    for name, expected in EXPECTED.items():
        report = log.report(name).model_dump()
        assert labelled_part(report) == expected
        assert log.state(name).model_dump().items() <= report.items()
        assert log.export(name) == case(name)
    shown = json.loads(cli("show", "stuck-slot", "--json", "--db", db).stdout)
    assert labelled_part(shown) == EXPECTED["stuck-slot"]
    assert not log.heal(dry_run=True).chats


@pytest.mark.parametrize(
    ("name", "chats", "counts"),
    [
        ("pi-large.jsonl", 1, {"acked": 354, "errored": 19, "dangling": 18, "messages": 914}),
        ("tau-airline.jsonl", 100, {"acked": 539, "errored": 33, "dangling": 0, "reusing": 24}),
        ("openai-accepted.jsonl", 52, {"dangling": 0}),
        ("anthropic-accepted.jsonl", 67, {"dangling": 0}),
    ],
)
def test_public_logs_import_with_their_known_counts(db, log, name, chats, counts):
    command = ("import", public_data(name), "--json", "--db", db)
    reports = json_lines(cli(*command, check=True).stdout)
    found = Counter()
    for report in reports:
        found.update(report["calls"], messages=report["message_count"])
        found["reusing"] += any(f["kind"] == "reused_call_id" for f in report["findings"])
        assert report["stray_results"] == 0
    assert len(log.summaries(limit=1000)) == chats
    assert {key: found[key] for key in counts} == counts

    before = sql(db, "SELECT * FROM tutorlog_chats ORDER BY chat_id")
    assert {r["outcome"] for r in json_lines(cli(*command, check=True).stdout)} == {"unchanged"}
    assert sql(db, "SELECT * FROM tutorlog_chats ORDER BY chat_id") == before

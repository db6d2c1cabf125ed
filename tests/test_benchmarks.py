"""The harness at a tiny scale. Its rows check every answer, so a run proves equal work."""

import asyncio
import importlib

import pytest

from support.needs import ROOT

RIVALS = ["floor", "eventsourcing", "eventsourcing-cached"]


@pytest.fixture
def benchmarks(monkeypatch):
    monkeypatch.syspath_prepend(ROOT)
    importlib.import_module("benchmarks.rows")
    return importlib.import_module("benchmarks")


@pytest.fixture
def measure(benchmarks, tmp_path):
    def measure(row, rivals):
        scale = benchmarks.harness.Scale(rounds=1, shrink=1000)
        bench = benchmarks.harness.Bench(
            benchmarks.stores.SQLite(tmp_path), scale, rivals, tmp_path
        )
        return asyncio.run(benchmarks.rows.measure(row, bench))

    return measure


@pytest.mark.parametrize(
    ("row", "rivals"),
    [
        ("turn", RIVALS),
        ("step", RIVALS),
        ("problem", ["floor", "eventsourcing"]),
        ("summaries", ["floor", "eventsourcing"]),
        ("transcript", ["floor", "eventsourcing-cached"]),
        ("import", ["floor", "eventsourcing"]),
        ("heal", ["floor", "eventsourcing"]),
    ],
)
def test_every_contender_gives_the_same_answers(measure, row, rivals):
    line = measure(row, rivals)[0]
    assert {"tutorlog", *rivals} <= line.everyone.keys()
    assert line.against in rivals


@pytest.mark.parametrize("row", ["read", "repair", "write"])
def test_every_format_is_measured(measure, row):
    assert any("`gemini`" in line.work for line in measure(row, []))


def test_a_search_is_set_against_the_bare_scan(measure):
    assert measure("totals", [])[-1].against == "the bare scan"


def test_a_step_with_declared_tools_is_set_against_itself(measure):
    assert measure("tools", [])[-1].against == "itself at 20"


def test_a_contender_that_drops_a_message_stops_the_run(benchmarks, measure, monkeypatch):
    floor = importlib.import_module("benchmarks.contenders.floor").Floor
    append = floor.append
    monkeypatch.setattr(floor, "append", lambda self, chat, sent: append(self, chat, sent[:-1]))
    with pytest.raises(benchmarks.checks.UnequalWork, match="floor gave the wrong number"):
        measure("import", ["floor"])


def test_the_rival_is_the_fastest_peer_and_never_the_floor(benchmarks):
    costs = {"tutorlog": 2, "floor": 1, "eventsourcing": 9, "langgraph": 5}
    met, missed = (benchmarks.report.versus("Work", costs, faster=n).cells() for n in (2, 3))
    assert met[2:] == ["langgraph", "5 s", "2.50x as fast", "at least 2x", "met"]
    assert missed[-1] == "**missed**"

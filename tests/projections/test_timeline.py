import pytest

from support.chats import CASES, case
from tutorlog.projections.timeline import timeline_of


def events_of(log, name):
    return [entry.as_event() for entry in log.events(log.import_record(case(name)).id)]


@pytest.mark.parametrize("name", sorted(path.stem for path in CASES.glob("*.json")))
def test_pages_mark_every_call_and_stray_as_the_state_counts_them(sqlite_log, name):
    events = events_of(sqlite_log, name)
    pages = [
        timeline_of(events[0].originator_id, events, at, 3) for at in range(1, len(events) + 1, 3)
    ]
    moments = [moment for page in pages for moment in page.moments]
    state = sqlite_log.state(events[0].originator_id)

    assert [moment.position for moment in moments] == list(range(1, state.version + 1))
    marks = [moment.call.status for moment in moments if moment.type == "ToolCalled"]
    assert {mark: marks.count(mark) for mark in dict(state.calls)} == dict(state.calls)
    assert sum(moment.is_stray for moment in moments) == state.stray_results
    for page in pages:
        assert page.then == sqlite_log.report(state.id, at=page.moments[0].position)
        assert page.final == sqlite_log.report(state.id)


def test_the_stuck_slot_moves_only_on_acks(sqlite_log):
    events = events_of(sqlite_log, "stuck-slot")
    timeline = timeline_of(events[0].originator_id, events, len(events), 100)
    moves = {moment.position: moment.moves for moment in timeline.moments if moment.moves}
    assert moves == {5: ["posed"], 9: ["solved"]}
    assert timeline.readings_differ
    assert not timeline_of(events[0].originator_id, events, 9, 100).readings_differ


def test_readings_differ_at_a_call_only_if_it_does_not_go_through(sqlite_log):
    events = events_of(sqlite_log, "stuck-slot")
    calls = [event.originator_version for event in events if type(event).__name__ == "ToolCalled"]
    at_each = [timeline_of(events[0].originator_id, events, at, 100) for at in calls]
    assert [(each.awaits_result, each.readings_differ) for each in at_each[:3]] == [
        (True, False),
        (True, False),
        (False, True),
    ]

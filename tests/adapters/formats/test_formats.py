"""The four formats, as people really save them."""

import json
import re
import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.chats import case, cli, json_lines, marker, pose, record, reply, result, text, user
from tutorlog import InvalidInput, TooLarge
from tutorlog.adapters import plain_json
from tutorlog.adapters.importing import files
from tutorlog.adapters.importing.documents import read_document
from tutorlog.adapters.importing.learners import read_learner_map
from tutorlog.domain.records import events_to_import, record_of
from tutorlog.projections.learner_view import visible_messages
from tutorlog.projections.replay import Replay


@pytest.fixture
def read(tmp_path):
    def read(content, name="chat.json", **options):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return list(files.read_file(path, **options))

    return read


def lines(*values):
    return "".join(json.dumps(value, ensure_ascii=False) + "\n" for value in values)


def report_of(found):
    return Replay(found.id, events_to_import(found, [], 1)).report()


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-be"]
)
def test_encodings_line_ends_and_blank_lines_change_nothing(read, encoding, indent):
    written = record(user("é 😀 \u2028 \0"), user("half \ud83d"))
    saved = f"\n{json.dumps(written, indent=indent, ensure_ascii=False)}\n\n".replace("\n", "\r\n")
    (found,) = read(saved.encode(encoding, "surrogatepass"))
    assert [m["content"] for m in found.record.messages] == ["é 😀 \u2028 \0", "half \ufffd"]


ANY_JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False)
    | st.sampled_from(["", "\0", "problem", "quiz", "error", '"x"', "p1"]),
    lambda inner: st.lists(inner, max_size=2)
    | st.dictionaries(st.sampled_from(["_type_", "_data_", "type", "target", "id"]), inner),
    max_leaves=4,
)  # fmt: skip


def odd(usual):
    """The object with any of its keys missing or of the wrong type."""
    return st.fixed_dictionaries({}, optional={k: st.just(v) | ANY_JSON for k, v in usual.items()})


ODD_MESSAGES = st.one_of(
    st.builds(lambda call, rest: reply({**call, "type": "toolCall"}, rest), odd(pose()), ANY_JSON),
    *(
        odd({**usual, "timestamp": 5}).map(lambda m, role=usual["role"]: {**m, "role": role})
        for usual in (
            user("Hm."),
            reply(pose(), stopReason="stop"),
            result("p1", "problem", details={}),
            marker("practice-thinking", problemCallId="p1"),
            marker("graph-context", propositions=[{"id": "s"}]),
            {"role": "narrator", "mood": "calm"},
        )
    ),
)


@given(st.lists(ODD_MESSAGES, max_size=6), odd({"title": "T", "createdAt": "", "extra": {}}))
def test_any_odd_record_replays_and_exports_without_loss(messages, fields):
    written = {"id": "c", **fields, "messages": [result("", ""), *messages]}
    found = read_document(written)
    events = events_to_import(found, [], 1)
    assert report_of(found).message_count == len(written["messages"])
    assert all(message.position > 0 for message in visible_messages(events, []))
    assert record_of(events) == written


def test_odd_values_survive_the_store(log):
    details = {"_type_": "uuid_hex", "_data_": 5, "big": 10**30, "small": 1e-300, "nul": "\0"}
    written = record(
        reply({**pose(), "arguments": "{not json"}, None, {"type": "hologram"}, timestamp=9),
        result("p1", "problem", details=details, timestamp=3),
        {"role": "narrator", "timestamp": 3},
    )
    assert log.import_record(written, learner="l").pending_problem
    assert log.export("c") == {**written, "learner": "l"}


HEADER = {"type": "session", "version": 3, "id": "pi", "timestamp": "2026-01-01T00:00:00Z"}


def entry(entry_id, parent, **fields):
    return {"type": "message", "id": entry_id, "parentId": parent, **fields}


def test_a_pi_session_is_the_path_to_its_last_entry(read):
    session = lines(
        HEADER,
        entry("a", None, message=user("Kept.")),
        entry("b", "a", message=user("Abandoned.")),
        entry("c", "a", type="model_change"),
        entry("d", "c", type="custom_message", customType="practice-next", content="Go."),
        entry("e", "d", type="compaction", summary="So far.", firstKeptEntryId="c"),
        entry("f", "e", type="session_info", name="Named"),
    )
    found = read(session)[0].record
    assert (found.id, found.title, found.kind) == ("pi", "Named", "agent")
    assert [message["content"] for message in found.messages] == ["Kept.", "Go.", "So far."]
    assert found.messages[2]["details"] == {"firstKeptMessageId": found.messages[1]["id"]}


def test_a_first_version_pi_session_counts_entries_from_its_header(read):
    messages = [{"type": "message", "message": m} for m in (user("One."), reply(pose()))]
    compaction = {"type": "compaction", "summary": "S", "firstKeptEntryIndex": 2}
    found = read(lines({"type": "session", "id": "old"}, *messages, compaction))[0].record
    assert found.kind == "practice"
    assert found.messages[2]["details"] == {"firstKeptMessageId": found.messages[1]["id"]}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_pi_session_cut_anywhere_in_its_last_line_is_read_up_to_it(read, encoding):
    whole = lines(HEADER, entry("a", None, message=user("Kept.")))
    longer = (whole + lines(entry("b", "a", message=user("😀 é")))).encode(encoding)
    for end in range(len(whole.encode(encoding)) + 1, len(longer) - 2):
        (found,) = read(longer[:end])
        assert (len(found.record.messages), found.note.startswith("line 3 was cut")) == (1, True)


@pytest.mark.parametrize("offset", [8191, 8195, 12287, 16383])
def test_a_bad_byte_inside_a_pi_session_is_never_taken_for_a_cut(read, offset):
    saved = bytearray(lines(HEADER, *[entry("a", None, message=user("x" * 200))] * 100).encode())
    saved[offset] = 0x92
    assert "not valid UTF-8" in read(bytes(saved))[0].cause


def openai_history(output):
    function = {"name": "problem", "arguments": '{"statement": "S"}'}
    return [
        user("Quiz me."),
        {"role": "assistant", "content": None, "tool_calls": [{"id": "p", "function": function}]},
        {"role": "tool", "tool_call_id": "p", "content": output},
    ]


@pytest.mark.parametrize(
    ("output", "errored"),
    [
        ("ERROR: no", True),
        ('{"error": "no"}', True),
        ({"error": "no"}, True),
        ([text(" error, no")], True),
        ("Errors: none", False),
        ('{"error": null}', False),
        ("No error.", False),
    ],
)
def test_an_openai_result_is_errored_by_its_text(output, errored):
    report = report_of(read_document({"messages": openai_history(output)}))
    assert (report.kind, report.title) == ("practice", "Quiz me.")
    assert (report.calls.errored, report.pending_problem) == (errored, not errored)


CALL = {"id": "p", "type": "function", "function": {"name": "problem", "arguments": {"a": 1}}}


@pytest.mark.parametrize(
    "posing",
    [
        {"tool_calls": CALL},
        {"tool_calls": json.dumps([CALL])},
        {"tool_calls": [{"id": "p", "name": "problem", "args": {"a": 1}}]},
        {"tool_calls": [{"id": "p", "name": "problem", "arguments": '{"a": 1}'}]},
        {"tool_calls": [CALL], "role": "AI"},
        {"content": {"type": "tool_use", "id": "p", "name": "problem", "input": {"a": 1}}},
    ],
)
def test_a_call_is_not_lost_for_the_way_it_was_saved(posing):
    (found,) = read_document([{"role": "assistant", **posing}]).messages
    assert found["role"] == "assistant"
    assert found["content"] == [
        {"type": "toolCall", "id": "p", "name": "problem", "arguments": {"a": 1}}
    ]


@pytest.mark.parametrize("role", ["User", "human"])
def test_a_history_has_the_learners_words_under_their_other_names(role):
    said = {"role": role, "content": [{"type": "input_text", "text": "Hi."}]}
    report = report_of(read_document({"title": None, "kind": None, "messages": [said]}))
    assert (report.title, report.kind, report.needs_continuation) == ("Hi.", "agent", True)


@pytest.mark.parametrize("moment", [1767225600, 1767225600.0, 1767225600000, "2026-01-01T00:00Z"])
def test_a_historys_times_are_iso_or_epoch_seconds_or_milliseconds(moment):
    times = {"createdAt": moment, "updatedAt": moment}
    found = read_document({**times, "messages": [{**user("Hi."), "timestamp": moment}]})
    assert found.messages[0]["timestamp"] == 1767225600000
    report = report_of(found)
    assert report.created_at.timestamp() == report.updated_at.timestamp() == 1767225600


@pytest.mark.parametrize("learner", [17.0, " ", None, ["l"]])
def test_a_mapped_learner_is_a_text_or_a_whole_number(tmp_path, learner):
    (tmp_path / "map.json").write_text(json.dumps({"a": 17, "b": learner}))
    with pytest.raises(InvalidInput, match="chat 'b' must be a text or a whole number"):
        read_learner_map(tmp_path / "map.json")


def test_ids_in_a_learner_map_that_match_no_chat_get_a_note(tmp_path, sqlite_db):
    (tmp_path / "c.json").write_text(json.dumps(record()))
    (tmp_path / "map.json").write_text('{"c": 17, "c.json": "l"}')
    options = ["--json", "--db", sqlite_db, "--learner-map", tmp_path / "map.json"]
    done = cli("import", tmp_path, *options)
    assert (done.returncode, json_lines(done.stdout)[0]["learner"]) == (0, "17")
    assert "1 of its ids matched no chat, such as 'c.json'" in done.stderr


def test_an_error_pattern_replaces_the_usual_test(read):
    histories = lines(openai_history("Error: fine"), openai_history("It FAILED"))
    found = read(histories, error_pattern=re.compile("FAILED"))
    assert [report_of(each.record).calls.errored for each in found] == [0, 1]


def test_anthropic_replies_merge_and_results_split_off():
    use = {"type": "tool_use", "id": "t", "name": "problem", "input": {"statement": "S"}}
    answer = {"type": "tool_result", "tool_use_id": "t", "content": "Done."}
    search = {"type": "server_tool_use", "id": "s", "name": "web_search", "input": {}}
    history = [user("Go."), reply(search, use), reply(text("Try.")), user([answer, text("Hm.")])]
    found = read_document({"system": "Be kind.", "messages": history})
    roles = [message["role"] for message in found.messages]
    assert roles == ["system", "user", "assistant", "toolResult", "user"]
    assert report_of(found).calls.model_dump() == {"acked": 1, "errored": 0, "dangling": 0}


def test_chats_without_ids_get_stable_and_distinct_ones(read):
    def ids(name):
        return [found.record.id for found in read(lines([user("Hi.")], [user("Hi.")]), name)]

    assert ids("a.jsonl") == ids("a.jsonl")
    assert len({*ids("a.jsonl"), *ids("a.json")}) == 4
    assert ids("a.jsonl")[0].startswith("a-")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "empty"),
        (json.dumps(case("stuck-slot"), indent=1)[:900], "cut short"),
        ("id,title\n1,x\n", "not valid JSON at line 1"),
        ('{"level": "info"}', "not a chat record"),
        (json.dumps([reply({"type": "toolInvocation"})]), "`content.type=toolInvocation`"),
        (json.dumps(record(version="1")), "not a number"),
        ('{"messages": [{"speaker": "me"}]}', "message 0: it has no role"),
        ('[{"role": "user", "text": "Hi."}]', "message 0: its `text`"),
        (json.dumps(record(version=2)), "version 2 is newer"),
        (lines({**HEADER, "version": 4}), "version 4 is newer"),
        (lines(HEADER, entry("a", "b"), entry("b", "a")), "own ancestor"),
        (json.dumps(record(user("é é")), ensure_ascii=False).encode("latin-1"), "not valid UTF-8"),
        (json.dumps(record(user(float("nan")))), "NaN"),
        (json.dumps(record(id="x" * 201)), "200 characters"),
        ("[" * 100_000, "200 levels"),
        (json.dumps(record(user(json.loads("[" * 200 + "0" + "]" * 200)))), "200 levels"),
        (lines({**HEADER, "version": "3"}), "'3', is not a number"),
        (lines(entry("a", None)), "no session header"),
        ('{"messages": "None"}', "'messages' is not a list"),
        ('{"chats": []}', "keys include 'chats'"),
        ('{"title": "T", "mapping": {}}', "a ChatGPT export"),
        ('{"conversations": [{"from": "human", "value": "Hi."}]}', "ShareGPT"),
        (json.dumps([reply(tool_calls="[{'id': 'p'}]")]), "not a list of calls"),
        ('```json\n{\n"messages": []\n}\n```', "line 1, column 1: Expecting value"),
        ('{\n// Saved by hand.\n"messages": []\n}', "line 2, column 1: Expecting property"),
        ('{"messages": [],}', "not valid JSON at line 1"),
        (repr([user("Hi.")]), "line 1, column 3"),
        (json.dumps(record(), indent=1) * 2, "Extra data"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_file_gets_one_line_with_its_cause(read, content, cause):
    (found,) = read(content)
    assert cause in found.cause
    assert "chat.json" in found.source


def test_an_array_of_chats_reads_like_their_json_lines(read):
    chats = [{"messages": [user("One.")]}, [user("Two.")], case("stuck-slot")]
    as_array, as_lines = (read(saved) for saved in (json.dumps(chats, indent=1), lines(*chats)))
    assert [found.record for found in as_array] == [found.record for found in as_lines]


@pytest.mark.parametrize(
    "bad", ["{broken", '["\udc92"]', '[{"role": "user", "content": "cu', '[{"type": "x"}]']
)
@pytest.mark.parametrize("place", range(4))
def test_one_bad_line_does_not_stop_the_other_conversations(read, bad, place):
    saved = [json.dumps([user("Hi.")])] * 3
    saved.insert(place, bad)
    found = read("\n".join(saved).encode(errors="surrogateescape"))
    assert [isinstance(each, files.Unreadable) for each in found] == [n == place for n in range(4)]
    assert found[place].source.endswith(f"chat.json:{place + 1}")


def test_another_kind_of_log_is_given_up_on_after_a_few_lines(read):
    found = read(lines(*[{"level": "info"}] * 100))
    assert (len(found), found[-1].cause) == (4, "it starts with no chat, so the rest was not read")


def test_calls_decide_the_format_and_then_a_records_own_keys():
    history = [*openai_history("Done."), marker("note")]
    assert report_of(read_document({"createdAt": "", "messages": history})).pending_problem
    written = {**record(), "messages": [{"role": "developer", "content": [{"source": "x"}]}]}
    assert record_of(events_to_import(read_document(written), [], 1)) == written


def test_a_last_pi_entry_outside_the_tree_does_not_empty_the_chat(read):
    session = lines(HEADER, entry("a", None, message=user("Kept.")), {"type": "novelty"})
    assert len(read(session)[0].record.messages) == 1


def test_limits_of_size_are_enforced(read, tmp_path, monkeypatch):
    with (tmp_path / "huge.json").open("wb") as sparse:
        sparse.truncate(2**32 + 1)
    assert "4096 MiB" in next(files.read_file(tmp_path / "huge.json")).cause
    with pytest.raises(TooLarge, match="1001 calls"):
        report_of(read_document(record(reply(*[pose()] * 1001))))
    endless = []
    endless += [endless, endless]
    with pytest.raises(InvalidInput, match="Circular"):
        read_document(record(user(endless)))
    monkeypatch.setattr(plain_json, "MAX_DOCUMENT_SIZE", 1000)
    for content in (
        json.dumps(case("stuck-slot"), indent=1),
        lines(HEADER, *[entry("a", None)] * 40),
    ):
        assert "one array of chats, is larger" in read(content)[0].cause


def test_memory_follows_the_largest_chat_and_not_the_file(tmp_path):
    path = tmp_path / "many.jsonl"
    path.write_text(lines([user("x" * 20_000)]) * 300)
    tracemalloc.start()
    count = sum(1 for _ in files.read_file(path))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert count == 300
    assert peak < path.stat().st_size / 10

"""Each repair and each cut, by example. Every transcript here also passes the provider's rules."""

import json

import pytest

from support.chats import call, cli, conclude, marker, pose, record, reply, result, text, user
from support.pictures import picture
from support.provider_rules import check
from tutorlog import InvalidInput, TutorLog, UnknownChat
from tutorlog.domain import wording

HI = user("Hi.")
CLAUDE = {"api": "anthropic-messages"}
SIGNED = {"type": "thinking", "thinking": "Hm. ", "thinkingSignature": "sig"}
PNG = picture()
SEARCH = {"type": "server_tool_use", "id": "srvtoolu_1", "name": "web_search", "input": {}}
FOUND = {"type": "web_search_tool_result", "tool_use_id": "srvtoolu_1", "content": []}
READ = (reply(call("read", "r")), result("r", "read"))
POSED = (reply(pose()), result("p1", "problem"))


@pytest.fixture
def render(sqlite_log):
    def render(*messages, **options):
        chat = sqlite_log.import_record(record(*messages, id=str(len(sqlite_log.summaries())))).id
        requests = {f: sqlite_log.transcript(chat, f, **options) for f in ("openai", "anthropic")}
        for provider, request in requests.items():
            check(provider, request)
        return [request["messages"] for request in requests.values()]

    return render


def outline(openai):
    """Each message's text, or the tool that it calls."""
    return [m["content"] or m["tool_calls"][0]["function"]["name"] for m in openai]


def types(message):
    return [block["type"] for block in message["content"]]


def test_a_user_message_between_a_call_and_its_result_comes_after(render):
    openai, anthropic = render(HI, READ[0], user("Wait."), READ[1])
    assert outline(openai) == ["Hi.", "read", "Done.", "Wait."]
    assert types(anthropic[2]) == ["tool_result", "text"]


@pytest.mark.parametrize(
    ("call_id", "sent"),
    [
        ("same", ["same", "same_5"]),
        ("", ["call_4", "call_5"]),
        ("x" * 60, ["x" * 20 + "_4", "x" * 20 + "_5"]),
        ("functions.Bash:0", ["functions_Bash_0_4", "functions_Bash_0_5"]),
        ("a\n", ["a__4", "a__5"]),
    ],
)
def test_an_unusable_id_gets_an_alias_and_keeps_its_own_result(render, call_id, sent):
    calls = reply(call("a", call_id), call("b", call_id))
    openai, anthropic = render(HI, calls, result(call_id, "b", "B"), result(call_id, "a", "A"))
    expected = list(zip(sent, "AB", strict=True))
    assert [(m["tool_call_id"], m["content"]) for m in openai[2:]] == expected
    assert [(b["tool_use_id"], b["content"]) for b in anthropic[2]["content"]] == expected


def test_an_alias_avoids_an_id_that_is_taken(render):
    openai, _ = render(HI, reply(call("a", "call_5"), call("a", "")))
    assert [c["id"] for c in openai[1]["tool_calls"]] == ["call_5", "call_5_1"]


def test_duplicate_and_orphan_results_are_left_out(render):
    openai, _ = render(HI, result("o", "read", "Orphan."), *READ, result("r", "read", "Again."))
    assert outline(openai) == ["Hi.", "read", "Done."]


def test_a_dangling_call_is_interrupted_unless_its_reply_broke(render):
    assert outline(render(HI, READ[0])[0]) == ["Hi.", "read", wording.INTERRUPTED]
    for stop_reason, left in (("aborted", ["Hi.", "So"]), ("error", ["Hi."])):
        openai, _ = render(HI, reply(text("So"), call("read", "r"), stopReason=stop_reason))
        assert outline(openai) == left
        assert "tool_calls" not in openai[-1]


def test_a_reply_with_only_thinking_is_left_out(render):
    _, anthropic = render(HI, reply(SIGNED, **CLAUDE), user("Well?"))
    assert anthropic == [user([text("Hi."), text("Well?")])]


@pytest.mark.parametrize(
    ("block", "api", "sent"),
    [
        (SIGNED, "anthropic-messages", [{"thinking": "Hm. ", "signature": "sig"}]),
        ({**SIGNED, "thinking": ""}, "anthropic-messages", [{"thinking": "", "signature": "sig"}]),
        ({**SIGNED, "redacted": True}, "anthropic-messages", [{"data": "sig"}]),
        ({"type": "redacted_thinking", "data": "x"}, "anthropic-messages", [{"data": "x"}]),
        ({"type": "thinking", "thinking": "Unsigned."}, "anthropic-messages", []),
        (SIGNED, "google-generative-ai", []),
    ],
)
def test_thinking_goes_back_only_to_the_provider_that_signed_it(render, block, api, sent):
    openai, anthropic = render(HI, reply(block, text("So. "), api=api))
    *thinking, last = anthropic[1]["content"]
    assert [{k: v for k, v in each.items() if k != "type"} for each in thinking] == sent
    assert last == text("So.")
    assert openai[1] == {"role": "assistant", "content": "So. "}


def test_anthropic_thinking_keeps_its_place(render):
    def sent(*blocks):
        return types(render(HI, reply(*map(dict, blocks), text("So."), **CLAUDE))[1][1])

    assert sent(text("A"), SIGNED) == ["text", "thinking", "text"]
    assert sent(text(""), SIGNED, SIGNED) == ["thinking", "thinking", "text"]
    assert sent(SIGNED, text("\n"), SIGNED) == ["thinking", "text", "thinking", "text"]


def test_a_call_gets_reasoning_only_after_the_chat_has_shown_some(render):
    shown = reply(text("So."), api="openai-completions", reasoning_content="Hm.")
    lacking = reply(call("read", "s"), api="openai-completions", reasoning_content="")
    openai, _ = render(HI, *READ, shown, HI, *READ, lacking, reply(text("Plain.")))
    replies = [m.get("reasoning_content") for m in openai if m["role"] == "assistant"]
    assert replies == [None, "Hm.", wording.FILLER, wording.FILLER, None]


def test_a_cut_drops_the_reasoning_details_that_anthropic_signed(render):
    claude = {"type": "reasoning.text", "signature": "sig", "format": "anthropic-claude-v1"}
    gemini = {"type": "reasoning.encrypted", "data": "sig", "format": "google-gemini-v1"}
    routed = reply(text("So."), api="openai-completions", reasoning_details=[claude, gemini])
    assert render(HI, HI, routed)[0][-1]["reasoning_details"] == [claude, gemini]
    assert render(HI, HI, routed, max_messages=2)[0][-1]["reasoning_details"] == [gemini]


def test_a_records_reasoning_goes_back_in_the_field_that_it_names(render):
    block = {**SIGNED, "thinkingSignature": "reasoning_content"}
    openai, _ = render(HI, reply(block, text("So."), api="openai-completions"))
    assert openai[1]["reasoning_content"] == "Hm. "


@pytest.mark.parametrize(
    ("written", "sent"),
    [
        ('{"a": ', {"unparsed_arguments": '{"a": '}),
        ([1], {"unparsed_arguments": [1]}),
        ('{"a": 1}', {"a": 1}),
        (None, {}),
    ],
)
def test_arguments_are_always_an_object(render, written, sent):
    openai, anthropic = render(HI, reply({**call("my.tool", "r"), "arguments": written}))
    function = openai[1]["tool_calls"][0]["function"]
    assert (function["name"], json.loads(function["arguments"])) == ("my_tool", sent)
    assert anthropic[1]["content"][0]["input"] == sent


def test_an_errored_result_says_so(render):
    for words, sent in (
        ("No.", "Error: No."),
        ("Error 7", "Error 7"),
        ("", wording.FAILED_SILENTLY),
    ):
        openai, anthropic = render(HI, READ[0], result("r", "read", words, error=True))
        assert openai[2]["content"] == sent
        assert anthropic[2]["content"][0]["is_error"] is True


def test_markers_roles_and_blank_input(render, sqlite_log):
    openai, anthropic = render(
        {"role": "developer", "content": "Be brief."},
        reply(text("Welcome.")),
        marker("plan-block", "The plan."),
        marker("problem-dismissed", "Dismissed."),
        marker("note", "A note."),
        {"role": "system", "content": "Later."},
        {"role": "bashExecution", "command": "ls"},
        {"role": "bashExecution", "command": "cat .env", "excludeFromContext": True},
        user(" "),
    )
    said = ["A note.", "Later.", '{"command":"ls"}', wording.BLANK_INPUT]
    assert openai[0] == {"role": "developer", "content": "Be brief."}
    assert openai[2:] == [user(words) for words in said]
    assert anthropic[::2] == [user([text(wording.OPENING)]), user(list(map(text, said)))]
    assert sqlite_log.transcript("0", "anthropic")["system"] == "Be brief."


def test_images_in_results_go_where_each_provider_takes_them(render):
    openai, anthropic = render(
        HI,
        reply(call("shot", "a"), call("shot", "b")),
        result("a", "shot", content=[{**PNG, "mimeType": "image/jpeg"}]),
        result(
            "b", "shot", content=[PNG, {**PNG, "data": "Qk0=", "mimeType": "image/bmp"}], error=True
        ),
    )
    assert [m["role"] for m in openai[2:]] == ["tool", "tool", "user"]
    assert openai[3]["content"] == "Error: (Left out here: image, image/bmp.)"
    assert types(openai[4]) == ["text", "image_url"] * 2
    assert types(anthropic[2]) == ["tool_result", "tool_result", "text", "image"]
    assert anthropic[2]["content"][0]["content"][0]["source"]["media_type"] == "image/png"


def test_own_blocks_go_back_unchanged_and_others_get_the_nearest_equal(render):
    source = {"type": "base64", "media_type": "application/pdf", "data": "JVBE"}
    pdf = {"type": "document", "source": source}
    data = "data:application/pdf;base64,JVBE"
    file = {"type": "file", "file": {"filename": "document.pdf", "file_data": data}}
    audio = {"type": "input_audio", "input_audio": {"data": "UklG", "format": "wav"}}
    notes = {
        "type": "document",
        "source": {"type": "text", "media_type": "text/plain", "data": "N"},
    }
    openai, anthropic = render(user([pdf, file, audio, notes]))
    assert openai[0]["content"] == [file, file, audio, text("N")]
    assert anthropic[0]["content"] == [pdf, pdf, text("(Left out here: input_audio.)"), notes]


def test_a_citation_goes_back_in_the_form_of_a_request(render):
    cited = {"type": "char_location", "cited_text": "N", "document_index": 0}
    cited |= {"start_char_index": 0, "end_char_index": 1}
    block = {**text("So."), "citations": [{**cited, "file_id": "f"}]}
    _, anthropic = render(HI, reply(block, **CLAUDE))
    assert anthropic[1]["content"][0]["citations"] == [{**cited, "document_title": None}]


def test_server_tool_use_goes_back_only_while_it_can_pair(render):
    deferred = (HI, reply(SEARCH, call("read", "r"), **CLAUDE), READ[1])
    finished = (*deferred, reply(FOUND, text("So."), **CLAUDE), HI)
    assert render(HI, reply(SEARCH, FOUND, **CLAUDE))[1][1]["content"] == [SEARCH, FOUND]
    assert render(*deferred)[1][1]["content"][0] == SEARCH
    assert [m["content"][0] for m in render(*finished)[1][1::2]] == [SEARCH, FOUND]
    assert types(render(*deferred, HI)[1][1]) == ["text", "tool_use"]
    assert types(render(HI, reply(SEARCH), reply(FOUND, **CLAUDE))[1][1]) == ["text", "text"]
    spilling = result("r", "read", content=[PNG], error=True)
    assert types(render(*deferred[:2], spilling)[1][1]) == ["text", "tool_use"]
    assert types(render(*finished, max_messages=3)[1][1]) == ["text", "text"]


@pytest.mark.parametrize(
    ("size", "kept"),
    [
        (1, ["B"]),
        (3, [wording.EARLIER_LEFT_OUT, "A", "B"]),
        (4, [wording.EARLIER_LEFT_OUT, "A", "B"]),
        (5, ["Hi.", "read", "Done.", "A", "B"]),
    ],
)
def test_a_window_never_starts_on_a_result(render, size, kept):
    openai, _ = render(user("Old."), HI, *READ, reply(text("A")), user("B"), max_messages=size)
    assert outline(openai) == kept


def test_a_window_keeps_the_newest_call_and_the_active_pose(render):
    openai, _ = render(HI, *POSED, user("A"), *READ, max_messages=1)
    assert outline(openai) == [wording.EARLIER_LEFT_OUT, "problem", "Done.", "read", "Done."]


def test_the_newest_compaction_keeps_pairs_and_the_pose_for_good(render):
    history = (HI, *POSED, user("A"), *READ, user("B"))
    history += (marker("compaction", "Old summary.", firstKeptMessageId="m6"),)
    history += (marker("compaction", "Summary.", firstKeptMessageId="m5"),)
    kept = ["Summary.", "problem", "Done.", "read", "Done.", "B"]
    assert outline(render(*history)[0]) == kept
    assert outline(render(*history, max_messages=4)[0]) == [*kept[:3], "B"]
    concluded = render(*history, reply(conclude()), result("c1", "conclude"))[0]
    assert outline(concluded) == [*kept, "conclude", "Done."]


def test_thinking_signed_before_a_cut_is_left_out(render):
    thoughtful = reply(SIGNED, text("So."), **CLAUDE)
    cut = marker("compaction", "Summary.", firstKeptMessageId="m2")
    _, anthropic = render(HI, thoughtful, HI, thoughtful, cut, HI, thoughtful)
    assert [types(m) for m in anthropic[1::2]] == [["text"], ["thinking", "text"]]
    assert types(render(HI, HI, thoughtful, max_messages=2)[1][1]) == ["text"]
    assert types(render(HI, HI, thoughtful, max_messages=3)[1][1]) == ["thinking", "text"]


def test_the_tools_describe_what_the_gate_checks():
    problem, close = TutorLog.tools("anthropic")
    assert problem["input_schema"]["required"] == ["statement", "modelSolution"]
    assert close["input_schema"]["properties"]["retest"]["type"] == "boolean"
    problem["input_schema"]["required"].clear()
    function = TutorLog.tools("openai")[0]["function"]
    assert function["parameters"]["required"] == ["statement", "modelSolution"]


def test_bad_arguments_are_refused(sqlite_log):
    chat = sqlite_log.start_chat().id
    with pytest.raises(InvalidInput, match="format"):
        sqlite_log.transcript(chat, "telegraph")
    for size in (0, "3", True):
        with pytest.raises(InvalidInput, match="max_messages"):
            sqlite_log.transcript(chat, "openai", max_messages=size)
    with pytest.raises(UnknownChat):
        sqlite_log.transcript("nobody", "openai")


def test_the_command_prints_the_transcript(sqlite_db, sqlite_log):
    sqlite_log.import_record(record(HI, *READ, user("é")))
    done = cli("transcript", "c", "--format", "openai", "--max-messages", 1, "--db", sqlite_db)
    assert json.loads(done.stdout) == {"messages": [user("é")]}

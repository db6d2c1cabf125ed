"""Nothing is misread in silence, and replies are read as their providers define them."""

import json

import pytest

from support.chats import call, record, reply, result, text, user
from support.pictures import picture
from support.provider_rules import check
from tutorlog import InvalidInput, repair
from tutorlog.adapters.formats.replies import read_reply
from tutorlog.adapters.importing.documents import read_document

HI = user("Quiz me.")
ROW = {"id": "x", "title": "t", "createdAt": "2026-01-01T00:00Z", "updatedAt": "2026-01-01T00:00Z"}
POSE = {"statement": "S", "modelSolution": "M"}
CALL = {
    "id": "p",
    "type": "function",
    "function": {"name": "problem", "arguments": json.dumps(POSE)},
}
CALLING = {"role": "assistant", "content": None, "tool_calls": [CALL]}
USE = {"type": "tool_use", "id": "p", "name": "problem", "input": POSE}
USED = {"type": "tool_result", "tool_use_id": "p", "content": "Posed."}
SEARCH = {"type": "server_tool_use", "id": "srvtoolu_1", "name": "web_search", "input": {}}
FALLBACK = {"type": "fallback", "from": {"model": "a"}, "to": {"model": "b"}}


def says(content):
    return {"role": "assistant", "content": content}


def completion(message, finish="tool_calls", **fields):
    return {"choices": [{"message": message, "finish_reason": finish}], **fields}


@pytest.mark.parametrize("wrapper", [{}, ROW])
@pytest.mark.parametrize(
    ("message", "key"),
    [
        ({"role": "user", "text": "Seven."}, "text"),
        ({"role": "user", "content": "", "message": {"content": "Seven."}}, "message"),
        ({"role": "user", "utterance": "It is seven, I think."}, "utterance"),
        (user([{"type": "text", "value": "Seven."}]), "value"),
        (user([{"type": "typed", "text": "Seven."}]), "text"),
        (says([{"type": "tool_call", "value": '{"name": "problem"}'}]), "value|tool_call"),
        (says([{"type": "functionCall", "name": "problem"}]), "functionCall"),
        ({**says("So."), "function_calls": [{"name": "problem"}]}, "function_calls"),
        ({**CALLING, "role": "user"}, "tool_calls"),
        ({**CALLING, "role": "agent"}, "tool_calls"),
        ({"role": "agent", "content": None, "function_call": CALL["function"]}, "function_call"),
        ({**CALLING, "tool_calls": [{**CALL, "result": "Posed."}]}, "result"),
        (says([{**USE, "output": {"posed": True}}]), "output"),
        (user([USE]), "content"),
        ({"role": "tool", "tool_call_id": "p", "result": {"rows": 1}}, "result"),
        ({"role": "tool_result", "content": "Posed."}, "tool_result"),
        ({"role": "user", "items": [{"content_type": "text", "text": "Seven."}]}, "items"),
        ({"role": "user", "segments": ["It is seven, I think."]}, "segments"),
        ({**user([{"type": "image_url", "image_url": {"url": "a:b"}}]), "text": "This?"}, "text"),
        ({"role": "assistant", "items": [{"content_type": "function_call"}]}, "items"),
        ({**says("So."), "additional_kwargs": {"tool_calls": [CALL]}}, "additional_kwargs"),
        (says(json.dumps(CALLING)), "JSON text"),
        (says(json.dumps(USE)), "JSON text"),
    ],
)
def test_what_would_go_unread_is_refused_by_message_and_key(wrapper, message, key):
    with pytest.raises(InvalidInput, match=f"message 1: .*({key})"):
        read_document({**wrapper, "messages": [HI, message]})


@pytest.mark.parametrize(
    "message",
    [
        user([{"type": "hologram", "depth": 3}]),
        {**says(None), "reasoning_content": "Let me think on it.", "id": "a", "status": "done"},
        {**says(""), "created": "Sat Jan 2 2027", "errorMessage": "It ran out of time."},
        {"role": "tool", "tool_call_id": "p", "content": {"tool_calls": 2, "parts": ["bolt"]}},
        user('[{"type": "tool_result", "tool_use_id": "p", "content": "Pasted."}]'),
        user(json.dumps(CALLING)),
        says(json.dumps({"tool_calls": [CALL]})),
        {**says("So."), "usage": {"tool_calls": {"search": 2}}, "metadata": {"tool_calls": []}},
    ],
)
def test_what_is_only_odd_is_kept(message):
    assert [m["role"] for m in read_document([HI, message]).messages][1:] == [
        message["role"].replace("tool", "toolResult")
    ]


@pytest.mark.parametrize(
    ("fields", "errored"),
    [
        ({"status": "error"}, True),
        ({"status": "cancelled"}, True),
        ({"status": "TIMEOUT"}, True),
        ({"state": "rejected"}, True),
        ({"state": {"rows": 1}}, False),
        ({"ok": False}, True),
        ({"is_error": 1}, True),
        ({"isError": "true"}, True),
        ({"success": False}, True),
        ({"error": {"code": 500}}, True),
        ({"content": "An error occurred while running the tool. Please try again."}, True),
        ({"content": "Tool execution was not approved."}, True),
        ({"content": "Tool 'problem' timed out after 2 seconds."}, True),
        ({"content": "Tool 'problem' not found."}, True),
        ({"content": str({"error": "No room."})}, True),
        ({"content": str({"error": None, "id": 1})}, False),
        ({"content": str({"error": "", "id": 1})}, False),
        ({"content": '{"content": [], "isError": true}'}, True),
        ({"content": '{"content": [], "isError": false}'}, False),
        ({"content": "Error bars are drawn.", "is_error": False}, False),
        ({"error": None, "status": "completed"}, False),
    ],
)
def test_an_explicit_flag_wins_over_a_results_text(fields, errored):
    answer = {"role": "tool", "tool_call_id": "p", "content": "No luck.", **fields}
    state = repair([HI, CALLING, answer]).state
    assert (state.calls.errored, state.pending_problem) == (errored, not errored)


def test_an_apps_own_labels_and_key_for_the_call_id_change_nothing():
    answer = {"role": "tool", "call_id": "p", "content": "Posed.", "type": "tool"}
    history = [{**HI, "kind": "request"}, {**CALLING, "type": "tool_call"}, answer]
    fixed = repair(history)
    assert (fixed.format, fixed.state.pending_problem, fixed.history) == ("openai", True, history)


def test_a_history_whose_text_is_all_under_an_unknown_key_is_refused():
    with pytest.raises(InvalidInput, match="'utterance'"):
        repair([{"role": "user", "utterance": "7"}, {"role": "assistant", "utterance": "Yes!"}])


@pytest.mark.parametrize("role", ["MODEL", " model ", "Model."])
def test_repair_knows_geminis_role_however_it_is_spelled(role):
    fixed = repair([{"role": role, "parts": [{"text": "Welcome."}]}])
    assert [turn["role"] for turn in fixed.history] == ["user", role]


@pytest.mark.parametrize(
    ("api", "is_filtered"),
    [
        *((api, False) for api in ("langchain:anthropic", "azure-openai-responses")),
        *((api, False) for api in ("google-vertex", "bedrock-converse-stream")),
        *((api, True) for api in ("openai-completions", "mistral-conversations", "")),
    ],
)
def test_a_learner_sees_text_unfiltered_only_from_a_trusted_api(sqlite_log, api, is_filtered):
    words = "<think>A tag.</think>Go on."
    stored = {**says([{"type": "text", "text": words}]), "api": api, "stopReason": "stop"}
    (shown,) = sqlite_log.messages(sqlite_log.import_record([stored]).id)
    assert shown.text == ("Go on." if is_filtered else words)


def test_an_assistants_threads_text_is_read():
    block = {"type": "text", "text": {"value": "Seven.", "annotations": []}}
    assert repair([user([block])]).state.title == "Seven."


@pytest.mark.parametrize("is_event", [False, True])
def test_a_response_that_ran_out_before_its_first_item_is_recorded(is_event):
    cut = {"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}}
    given = {"object": "response", "output": [], "instructions": "Be a kind tutor.", **cut}
    given = {"type": "response.incomplete", "response": given} if is_event else given
    assert read_reply(given, "responses").stop_reason == "length"


def test_an_apps_copy_of_the_calls_is_no_reason_to_refuse():
    answer = {"role": "tool", "tool_call_id": "p", "content": "Posed."}
    summary = {**says("There."), "metadata": {"tool_calls": [CALL]}}
    assert repair([HI, CALLING, answer, summary]).state.calls.acked == 1


def test_an_apps_copy_of_a_result_is_no_reason_to_refuse():
    calling = {**CALLING, "tool_calls": [{**CALL, "result": "Posed."}]}
    answer = {"role": "tool", "tool_call_id": "p", "content": "Posed."}
    assert repair([HI, calling, answer]).state.calls.acked == 1


@pytest.mark.parametrize("wrapper", [{}, ROW])
def test_a_tutors_words_are_not_taken_for_the_learners(wrapper):
    said = [{"role": "student", "content": "Seven."}, {"role": "Tutor", "content": "Right."}]
    history = {**wrapper, "messages": said}
    assert [m["role"] for m in read_document(history).messages] == ["user", "assistant"]
    assert repair(history).history == history


def test_an_export_is_a_record_whatever_marks_its_chat_came_with(sqlite_log):
    photo = {"type": "input_image", "file_id": "file-1"}
    chat = sqlite_log.import_record({"id": "a", "input": [user([photo]), says("A cat.")]}).id
    exported = sqlite_log.export(chat)
    # Format 1 kept these unread.
    exported["messages"][1]["parts"] = [{"type": "tool-search", "toolCallId": "s", "input": {}}]
    sqlite_log.import_record({**exported, "id": "b"})
    assert sqlite_log.export("b") == {**exported, "id": "b"}


def test_calls_of_the_role_ai_get_langchains_errored_result():
    calling = {"role": "ai", "content": "", "tool_calls": [{"id": "p", "name": "f", "args": {}}]}
    fixed = repair([{"role": "human", "content": "Hi."}, calling])
    assert (fixed.format, fixed.history[-1]["status"]) == ("langchain", "error")


def test_results_of_another_format_than_their_calls_are_refused():
    with pytest.raises(InvalidInput, match="message 2: `role=tool`"):
        read_document([HI, says([USE]), {"role": "tool", "tool_call_id": "p", "content": "Posed."}])


def test_a_flag_in_another_formats_words_counts_on_a_block():
    assert repair([HI, says([USE]), user([{**USED, "status": "error"}])]).state.calls.errored == 1


@pytest.mark.parametrize("wrapper", [{}, ROW])
def test_blocks_stored_as_json_text_are_read_and_handed_back_so(wrapper):
    messages = [HI, says(json.dumps([USE])), user(json.dumps([USED]))]
    fixed = repair({**wrapper, "messages": messages})
    assert (fixed.format, fixed.state.pending_problem) == ("anthropic", True)
    assert fixed.history["messages"] == messages


@pytest.mark.parametrize(
    "given",
    [
        {"role": "assistant", "parts": [text("So.")]},
        {"role": "assistant", "text": "So."},
        {"role": "assistant", "message": {"content": "So."}},
        {"choices": [{"delta": {"content": "So."}, "finish_reason": "stop"}]},
        {"choices": [{"text": "So.", "finish_reason": "stop"}]},
        completion({"role": "assistant", "content": [USE]}),
        completion({"role": "assistant", "text": "So."}),
        {"output": [{"type": "message", "content": [{"type": "output_text", "text": "So."}]}]},
        {**says([text("So")]), "type": "message", "stop_reason": "max_tokens"},
    ],
)
def test_a_reply_in_another_shape_is_refused(given):
    with pytest.raises(InvalidInput):
        read_reply(given, "openai")


@pytest.mark.parametrize(
    ("format_name", "given"),
    [
        *(
            ("openai", completion(CALLING, finish))
            for finish in ("insufficient_system_resource", "network_error", "sensitive", "novel")
        ),
        *(
            ("anthropic", {**says([USE]), "stop_reason": reason})
            for reason in ("refusal", "schema_enforcement_failed", "server_timeout", "novel")
        ),
        ("anthropic", {**says([USE, FALLBACK, text("No.")]), "stop_reason": "end_turn"}),
        ("openai", {**says("So."), "function_call": {"name": "", "arguments": ""}}),
    ],
)
def test_a_call_that_its_provider_disowns_is_not_run(sqlite_log, format_name, given):
    step = sqlite_log.record_step(sqlite_log.start_chat().id, given, format=format_name)
    assert (step.results, step.open_calls) == ([], [])


def test_a_paused_reply_goes_back_as_it_is_and_is_still_owed(sqlite_log):
    chat = sqlite_log.import_record([HI]).id
    paused = says([text("Looking."), SEARCH])
    sqlite_log.record_step(chat, {**paused, "stop_reason": "pause_turn"}, format="anthropic")
    assert sqlite_log.transcript(chat, "anthropic")["messages"][-1] == paused
    assert sqlite_log.state(chat).needs_continuation


def test_a_completions_transcript_and_cache_writes_are_read():
    details = {"cached_tokens": 3, "cache_write_tokens": 5}
    usage = {"prompt_tokens": 10, "completion_tokens": 1, "prompt_tokens_details": details}
    spoken = {**says(None), "audio": {"id": "a", "transcript": "Halves."}}
    read = read_reply(completion(spoken, "stop", usage=usage), "openai")
    counts = read.own["usage"]
    assert (read.text, counts["input"], counts["cacheWrite"]) == ("Halves.", 2, 5)


def test_mistrals_thinking_goes_back_to_mistral_alone(sqlite_log):
    chat = sqlite_log.import_record([HI]).id
    thought = says([{"type": "thinking", "thinking": [text("Hm.")]}, text("So.")])
    sqlite_log.record_step(chat, completion(thought, "stop"), format="mistral")
    assert sqlite_log.transcript(chat, "mistral")["messages"][-1] == thought
    assert sqlite_log.transcript(chat, "openai")["messages"][-1] == says("So.")


def test_a_named_server_gets_real_signatures_and_stand_ins_from_the_first_call(sqlite_log):
    signed = reply({**call("read", "a"), "thoughtSignature": "U0lH"}, api="google-generative-ai")
    other = reply(call("read", "b"), api="anthropic-messages")
    chat = sqlite_log.import_record(record(signed, result("a", "read"), other)).id
    for name in ("openai-gemini", "deepseek", "kimi"):
        check(name, sqlite_log.transcript(chat, name))
    assert "U0lH" in str(sqlite_log.transcript(chat, "openai-gemini"))
    assert "extra_content" not in str(sqlite_log.transcript(chat, "openai"))


def test_an_empty_reasoning_content_still_shows_that_the_server_wants_one(sqlite_log):
    chat = sqlite_log.import_record([HI, {**CALLING, "reasoning_content": ""}]).id
    check("kimi", sqlite_log.transcript(chat, "openai"))


def test_a_second_list_of_messages_is_refused_unless_the_first_has_them():
    history = [HI, says("Yes.")]
    assert len(read_document({"id": "c", "messages": history, "input": [HI]}).messages) == 2
    with pytest.raises(InvalidInput, match="both `messages` and `input`"):
        read_document({"id": "c", "messages": history, "input": [user("And this?")]})
    asked = {"type": "function_call", "call_id": "p", "name": "problem", "arguments": "{}"}
    with pytest.raises(InvalidInput, match="both `messages` and `input`"):
        read_document({"id": "c", "messages": history, "input": [HI, asked]})


def test_images_beside_the_text_reach_the_model(sqlite_log):
    data = picture(kind="JPEG")["data"]
    history = [{**HI, "images": [data]}]
    chat = sqlite_log.import_record(history).id
    words, image = sqlite_log.transcript(chat, "anthropic")["messages"][0]["content"]
    assert (words["text"], image["source"]["media_type"]) == ("Quiz me.", "image/jpeg")
    assert repair(history).history == history


def test_an_unknown_role_is_refused_where_it_may_be_the_models():
    teacher = {"role": "teacher", "content": "Try again."}
    with pytest.raises(InvalidInput, match=r"message 2: its role 'teacher' is unknown"):
        read_document([HI, {**teacher, "content": ""}, teacher])
    assert read_document([HI, teacher, says("Yes.")]).messages[1]["role"] == "teacher"


def in_gemini(response):
    asked = {"role": "model", "parts": [{"functionCall": {"name": "problem", "args": POSE}}]}
    answer = {"functionResponse": {"name": "problem", "response": response}}
    return [
        {"role": "user", "parts": [{"text": "Go."}]},
        asked,
        {"role": "user", "parts": [answer]},
    ]


def in_ui_message(**outcome):
    part = {"type": "dynamic-tool", "toolName": "problem", "toolCallId": "p", "input": POSE}
    return [{"id": "a", "role": "assistant", "parts": [{**part, **outcome}]}]


def in_model_message(output):
    named = {"toolCallId": "p", "toolName": "problem"}
    answer = {"type": "tool-result", **named, "output": {"type": "json", "value": output}}
    return [
        HI,
        says([{"type": "tool-call", **named, "input": POSE}]),
        {"role": "tool", "content": [answer]},
    ]


@pytest.mark.parametrize("is_error", [True, False])
@pytest.mark.parametrize(
    "stored",
    [
        in_gemini,
        lambda output: in_gemini({"result": output}),
        lambda output: in_ui_message(state="output-available", output=output),
        lambda output: in_ui_message(state="result", result=output),
        in_model_message,
    ],
)
def test_an_mcp_result_stored_whole_keeps_its_flag(sqlite_log, stored, is_error):
    history = stored({"content": [text("No.")], "isError": is_error})
    chat = sqlite_log.import_record(history).id
    assert (sqlite_log.active_problem(chat) is None) == is_error
    for name in ("gemini", "vercel"):
        assert repair(sqlite_log.transcript(chat, name)).state.calls.errored == is_error


def test_a_row_with_every_column_but_no_call_is_read():
    empty = {"tool_calls": "[]", "function_call": {"name": "", "arguments": ""}}
    for columns in (empty, {**empty, "tool_calls": None}):
        assert read_document([HI | columns, says("Hello.")]).messages[0]["role"] == "user"

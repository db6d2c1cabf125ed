"""Why a reply stopped, in any provider's word. Frameworks pass that word on as it is."""

from ...domain.messages import PAUSED

_WHOLE = frozenset(
    {"", "stop", "stop_sequence", "end", "end_turn", "eos", "complete", "completed"}
    | {"tool_call", "tool_calls", "tool_use", "function_call"}
)
_NOT_WHOLE = {
    word: stop_reason
    for stop_reason, words in {
        "length": "length model_length max_tokens max_output_tokens model_context_window_exceeded "
        "continuation",
        "aborted": "content_filter content_filtered guardrail_intervened refusal sensitive safety "
        "recitation language blocklist prohibited_content spii model_armor image_safety "
        "image_prohibited_content image_recitation escalation pup_limited_disabled cancelled "
        "steered",
        "error": "error failed incomplete network_error insufficient_system_resource "
        "server_timeout schema_enforcement_failed malformed_function_call malformed_tool_use "
        "malformed_model_output",
        PAUSED: "pause_turn compaction",
    }.items()
    for word in words.split()
}


def cut_by(word: str) -> str:
    """The stop reason of a reply that is known not to be whole."""
    return _NOT_WHOLE.get(word.lower(), "error")


def stop_reason_for(word: str, *, has_calls: bool, is_doubted: bool = True) -> str:
    """After a word that is not known, calls may be cut short, so `is_doubted` fails them."""
    word = word.lower()
    if word in _NOT_WHOLE:
        return _NOT_WHOLE[word]
    if not has_calls:
        return "stop"
    return "error" if is_doubted and word not in _WHOLE else "toolUse"

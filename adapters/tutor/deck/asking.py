"""What a learner's words ask the deck tutor to do."""

import re

ASKS_FOR_HINT = re.compile(
    r"\b(hints?|help|stuck|idk|no idea|(don.?t|do not) know)\b", re.IGNORECASE
)
# It cannot be undone, so it takes a request: `Solution:` is how an answer starts.
GIVES_UP = re.compile(
    r"(^|[,.!] |^ok(ay)? )(i give up\b(?!\?)|give up( please| now)?\s*([,.!]|$))"
    r"|^\W*((please |just )?(show|tell|give)( me)?( the)? (solution|answer)(,? please)?"
    r"|solution,? please)[\s.!?]*$",
    re.IGNORECASE,
)
_GOES_ON = re.compile(
    r"\b(next|another|new (one|problem|question)|one more|go (on|again|round)|continue|ready"
    r"|quiz me|start)\b|^\W*(y|yes|yeah|ok|okay|sure|go|more|again)\b(\W+please)?[\s.!]*$",
    re.IGNORECASE,
)
_HOLDS_BACK = re.compile(
    r"\b(why|how|what(?!.?s next| is next| next)|explain|not|no)\b|n\Wt\b", re.IGNORECASE
)


def asks_to_go_on(typed: str) -> bool:
    return bool(_GOES_ON.search(typed)) and not _HOLDS_BACK.search(typed)

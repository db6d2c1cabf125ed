"""The `search` column, which SQL matches exactly: SQLite knows the case of ASCII letters alone."""

from unicodedata import normalize

from ...domain.chat import Chat

# Folding leaves no line break in a part or in a query, so no match spans two parts.
_BREAK = "\n"


def searchable(chat: Chat) -> str:
    if chat.erased:
        return ""
    parts = (chat.title, chat.id, chat.learner or "", chat.source or "")
    return _BREAK.join([part and _folded(part) for part in parts])


def matching(q: str, find_text: str, *, titles_only: bool) -> tuple[str, list[str]]:
    """A condition and its values."""
    found = f"{find_text}(search, ?)"
    if titles_only:
        return f"{found} BETWEEN 1 AND {find_text}(search, ?)", [_folded(q), _BREAK]
    return f"{found} > 0", [_folded(q)]


def _folded(text: str) -> str:
    if not text.isascii():
        text = normalize("NFKC", normalize("NFKC", text).casefold())
    return " ".join(text.lower().replace("\0", "\ufffd").split())

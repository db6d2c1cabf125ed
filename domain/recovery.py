"""What later transcripts do without, because a provider refused it."""

from msgspec import Struct

from .values import JsonObject

_MOST_STRETCHES = 20


class Recovery(Struct, frozen=True, omit_defaults=True, gc=False):
    max_tokens: int | None = None
    # Signed thinking before this position is left out.
    unsigned_before: int = 0
    # Media between each two positions becomes a note.
    without_media: tuple[tuple[int, int], ...] = ()

    def after(self, details: JsonObject, position: int, answered_at: int) -> "Recovery":
        """With one more fact. `answered_at` is the place of the newest reply that did not fail."""
        cause, budget = details.get("cause"), details.get("maxTokens")
        if cause == "too_long" and type(budget) is int and 0 < budget < 2**31:
            return Recovery(budget, self.unsigned_before, self.without_media)
        if cause == "new_media" and len(self.without_media) < _MOST_STRETCHES:
            stretches = (*self.without_media, (answered_at, position))
            return Recovery(self.max_tokens, self.unsigned_before, stretches)
        if cause in ("new_media", "media"):
            return Recovery(self.max_tokens, position, ((0, position),))
        if cause == "old_media":
            newer = [stretch for stretch in self.without_media if stretch[1] > answered_at]
            return Recovery(self.max_tokens, position, ((0, answered_at + 1), *newer))
        if cause == "signature":
            return Recovery(self.max_tokens, position, self.without_media)
        return self

    def drops_media_at(self, position: int) -> bool:
        return any(start < position < end for start, end in self.without_media)


NOTHING_REFUSED = Recovery()

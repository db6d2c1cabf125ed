"""What later transcripts do without, because a provider refused it."""

from msgspec import Struct
from msgspec.structs import replace

from .values import JsonObject

_MOST_STRETCHES = 20
_LARGEST_BUDGET = 2**31 - 1
_FEWEST_EVENTS_TO_GROW = 200


class Recovery(Struct, frozen=True, omit_defaults=True, gc=False):
    max_tokens: int | None = None
    # Signed thinking before this position is left out.
    unsigned_before: int = 0
    # Media between each two positions becomes a note.
    without_media: tuple[tuple[int, int], ...] = ()
    # The first to answer within `max_tokens`, whose window that budget describes.
    model: str = ""
    # The first reply from this position on doubles `max_tokens`.
    grows_at: int = 0

    def after(self, details: JsonObject, position: int, answered_at: int) -> "Recovery":
        """With one more fact. `answered_at` is the place of the newest reply that did not fail."""
        cause, budget = details.get("cause"), details.get("maxTokens")
        if cause == "too_long":
            is_budget = type(budget) is int and 0 < budget <= _LARGEST_BUDGET
            return self._within(budget if is_budget else None, position, "")
        if cause == "new_media" and len(self.without_media) < _MOST_STRETCHES:
            return replace(self, without_media=(*self.without_media, (answered_at, position)))
        if cause in ("new_media", "media"):
            return replace(self, unsigned_before=position, without_media=((0, position),))
        if cause == "old_media":
            newer = [stretch for stretch in self.without_media if stretch[1] > answered_at]
            stretches = ((0, answered_at + 1), *newer)
            return replace(self, unsigned_before=position, without_media=stretches)
        if cause == "signature":
            return replace(self, unsigned_before=position)
        return self

    def answered_by(self, model: str, position: int) -> "Recovery":
        """Another model has a window of its own, and one model's can be raised."""
        model = model or self.model
        if self.model not in ("", model):
            return self._within(None, position, "")
        if self.max_tokens and position >= self.grows_at:
            return self._within(min(2 * self.max_tokens, _LARGEST_BUDGET), position, model)
        return self if model == self.model else replace(self, model=model)

    def _within(self, budget: int | None, position: int, model: str) -> "Recovery":
        """More is tried ever more rarely, since each try may cost a refusal."""
        grows_at = 2 * position + _FEWEST_EVENTS_TO_GROW if budget else 0
        return replace(self, max_tokens=budget, model=model, grows_at=grows_at)

    def drops_media_at(self, position: int) -> bool:
        return any(start < position < end for start, end in self.without_media)


NOTHING_REFUSED = Recovery()

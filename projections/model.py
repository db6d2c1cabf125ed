"""What all answers have in common."""

from collections.abc import Iterator
from typing import Any, Generic, Self, TypeVar

from pydantic import BaseModel, ConfigDict

Item = TypeVar("Item")


class ReadModel(BaseModel):
    # Deferred, so that a command line run builds only the validators that it uses.
    model_config = ConfigDict(frozen=True, defer_build=True)

    @classmethod
    def of(cls, fields: dict[str, Any]) -> Self:
        """For what every command makes. Inner models can be dicts, which costs much less."""
        return cls.__pydantic_validator__.validate_python(fields)


class Items(ReadModel, Generic[Item]):
    """Loops, indexes and counts like its list of `items`."""

    items: list[Item]

    def __iter__(self) -> Iterator[Item]:  # pyright: ignore[reportIncompatibleMethodOverride]
        return iter(self.items)

    def __len__(self) -> int:
        return len(self.items)

    def __getitem__(self, index: int) -> Item:
        return self.items[index]


class Page(Items[Item], Generic[Item]):
    """Part of a list. Pass `next_cursor` as `cursor` for more; it is null on the last page."""

    next_cursor: str | None = None

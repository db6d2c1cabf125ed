"""What tokens cost, by the price list that `genai-prices` ships. Import it only when needed."""

from collections.abc import Iterator
from decimal import Decimal
from functools import cache
from typing import NamedTuple

from genai_prices import Usage, __version__
from genai_prices.data_snapshot import get_snapshot
from genai_prices.types import ModelInfo, ModelPrice, TieredPrices, TimeOfDateConstraint

from ..domain.values import moment_of

# Prices change with the date and the time of day, but only on the half hour.
PRICE_PERIOD_MS = 30 * 60 * 1000
DAY_MS = 48 * PRICE_PERIOD_MS


class Rates(NamedTuple):
    """Dollars for a step, and for one token of each kind."""

    step: Decimal
    input: Decimal
    output: Decimal
    cache_read: Decimal
    cache_write: Decimal


@cache
def tier_starts() -> list[int]:
    """A request with more input tokens than one of these may pay more for all its tokens."""
    models = (model for provider in get_snapshot().providers for model in provider.models)
    return sorted({start for model in models for start in _tier_starts_of(model)})


def list_version() -> str:
    return f"genai-prices {__version__}, tiers from {tier_starts()}"


def _tier_starts_of(model: ModelInfo) -> Iterator[int]:
    listed = model.prices
    for prices in [listed] if isinstance(listed, ModelPrice) else [p.prices for p in listed]:
        for price in vars(prices).values():
            if isinstance(price, TieredPrices):
                yield from (tier.start for tier in price.tiers)


class PriceList:
    """Within one period and tier, cost is linear in tokens, so the database can do the sums."""

    def __init__(self) -> None:
        self._models: dict[tuple[str | None, str], ModelInfo | None] = {}
        self._rates: dict[tuple[int, int], Rates] = {}

    def rates(self, provider: str | None, model: str, period: int, tier: int) -> Rates | None:
        """`tier` counts the starts that a request's input is past. None if there is no price."""
        if (listed := self._model(provider, model)) is None:
            return None
        prices = listed.get_prices(moment_of(period * PRICE_PERIOD_MS))
        if (key := (id(prices), tier)) not in self._rates:
            self._rates[key] = _rates_of(prices, tier_starts()[tier - 1] + 1 if tier else 1)
        return self._rates[key]

    def first_alike(self, provider: str | None, model: str | None, period: int) -> int:
        """The day's first period, unless this model's prices change with the time of day."""
        listed = self._model(provider, model) if model else None
        prices = listed.prices if listed and isinstance(listed.prices, list) else []
        is_hourly = any(isinstance(each.constraint, TimeOfDateConstraint) for each in prices)
        return period if is_hourly else period - period % (DAY_MS // PRICE_PERIOD_MS)

    def _model(self, provider: str | None, model: str) -> ModelInfo | None:
        if (provider, model) not in self._models:
            self._models[provider, model] = _listed(provider, model)
        return self._models[provider, model]


def _listed(provider: str | None, model: str) -> ModelInfo | None:
    try:
        return get_snapshot().find_provider_model(model, None, provider, None)[1]
    except LookupError:
        return None


def _rates_of(prices: ModelPrice, given: int) -> Rates:
    """From the prices of a few requests that each have `given` input tokens."""

    def price(**tokens: int) -> Decimal:
        return prices.calc_price(Usage(**tokens))["total_price"]

    step, plain = price(), price(input_tokens=given)
    each = (plain - step) / given
    return Rates(
        step,
        each,
        price(input_tokens=given, output_tokens=1) - plain,
        price(input_tokens=given, cache_read_tokens=1) - plain + each,
        price(input_tokens=given, cache_write_tokens=1) - plain + each,
    )

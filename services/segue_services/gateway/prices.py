"""Prices: the config's, else nothing for a local model, else those that genai-prices lists."""

import asyncio
import time
from dataclasses import dataclass
from datetime import UTC, datetime
from decimal import Decimal
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from segue import pb
from segue_services.config.providers import PriceConfig
from segue_services.gateway.presets import PRESETS
from segue_services.gateway.provider import Provider

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo, ModelPrice

LOAD_AFTER_SECONDS = 1
_FREE = PriceConfig.model_construct(input=Decimal(0), output=Decimal(0))


@dataclass(frozen=True, slots=True)
class Tariff:
    """One model's prices at one time."""

    price: pb.Price | None = None  # for estimates
    context_tokens: int = 0
    configured: PriceConfig | None = None
    listed: "ModelPrice | None" = None

    def cost_nanos(self, usage: pb.Usage) -> int | None:
        read = min(usage.cached_input_tokens, usage.input_tokens)
        written = min(usage.cache_write_tokens, usage.input_tokens - read)
        if rates := self.configured:
            micros = (
                (usage.input_tokens - read - written) * rates.input
                + read * (rates.input if rates.cached_input is None else rates.cached_input)
                + written * (rates.input if rates.cache_write is None else rates.cache_write)
                + usage.output_tokens * rates.output
            )
            return round(micros * 1000)
        if self.listed is None:
            return None
        from genai_prices import Usage

        counts = Usage(
            input_tokens=usage.input_tokens,
            cache_read_tokens=read,
            cache_write_tokens=written,
            output_tokens=usage.output_tokens,
        )
        try:
            return round(self.listed.calc_price(counts)["total_price"] * 10**9)
        except ValueError:
            return None


class Prices:
    """The price list takes half a second to load, so that happens in a thread, once the server is up."""

    def __init__(self) -> None:
        self._loading: asyncio.Future[Any] | None = None

    def prepare(self, provider: Provider) -> None:
        if _price_id(provider) and not provider.config.price:
            asyncio.get_running_loop().call_later(LOAD_AFTER_SECONDS, self._load)

    def _load(self) -> asyncio.Future[Any]:
        self._loading = self._loading or asyncio.ensure_future(asyncio.to_thread(_listed, "openai", "gpt-4o"))
        return self._loading

    async def tariff(self, provider: Provider, model: str) -> Tariff:
        config = provider.config
        rates = config.prices.get(model) or config.price or (_FREE if provider.local else None)
        if rates:
            return Tariff(_flat_price(rates.input, rates.output), config.context_tokens or 0, rates)
        if not (price_id := _price_id(provider)):
            return Tariff(None, config.context_tokens or 0)
        await asyncio.shield(self._load())
        return _listed_tariff(price_id, model, config.context_tokens, int(time.time()) // 60)


def _price_id(provider: Provider) -> str:
    preset = PRESETS.get(provider.config.preset or provider.name)
    return preset.price_id if preset and not provider.local else ""


@lru_cache(1024)
def _listed(price_id: str, model: str) -> "ModelInfo | None":
    from genai_prices import Usage, calc_price

    try:
        return calc_price(Usage(input_tokens=0), model, provider_id=price_id).model
    except LookupError:
        return None


@lru_cache(256)
def _listed_tariff(price_id: str, model: str, context_tokens: int | None, minute: int) -> Tariff:
    """Rates change with the date, and at DeepSeek with the hour."""
    if not (info := _listed(price_id, model)):
        return Tariff(None, context_tokens or 0)
    rates = info.get_prices(datetime.fromtimestamp(minute * 60, UTC))
    # Of a rate that rises with the prompt's length, this takes the lowest.
    price = _flat_price(*(getattr(rate, "base", rate) or 0 for rate in (rates.input_mtok, rates.output_mtok)))
    return Tariff(price, context_tokens or info.context_window or 0, listed=rates)


@lru_cache(1024)
def _flat_price(*dollars_per_million: Decimal) -> pb.Price:
    input, output = (int(rate * 10**9) for rate in dollars_per_million)
    return pb.Price(input_nanos_per_million=input, output_nanos_per_million=output)

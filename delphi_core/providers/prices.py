"""What a model costs and how much it can read: the user's word first, then the price library's."""

from collections.abc import Mapping
from dataclasses import asdict
from datetime import UTC, date, datetime
from functools import lru_cache
from typing import TYPE_CHECKING

from delphi_core.providers.contract import Usage
from delphi_core.providers.registry import hosted_endpoint, is_local, split_model
from delphi_core.study.values import ModelFacts

if TYPE_CHECKING:
    from genai_prices.types import PriceCalculation

LOCAL_CONTEXT = 8192
# What the price library lists for both makers' current models.
_CACHE_WRITE_SURCHARGE = 0.25


@lru_cache(maxsize=1024)
def _library_price(model: str, address: str, usage: Usage, day: date) -> "PriceCalculation | None":
    """`day` keeps a long-lived process from holding on to yesterday's price."""
    import genai_prices

    provider, model_id = split_model(model)
    counted = genai_prices.Usage(**asdict(usage))
    try:
        if provider == "chat":
            # The same model costs different amounts at different hosts, so the name is not enough.
            return genai_prices.calc_price(counted, model_id, provider_api_url=address or "unset")
        return genai_prices.calc_price(counted, model_id, provider_id=provider)
    except (LookupError, ValueError):  # an unlisted model, or counts that do not add up
        return None


def _listed(model: str, usage: Usage) -> "PriceCalculation | None":
    return _library_price(model, hosted_endpoint(model), usage, datetime.now(UTC).date())


class Prices:
    def __init__(self, stated: Mapping[str, ModelFacts]) -> None:
        self._stated = stated

    def cost(self, model: str, usage: Usage | None) -> float | None:
        """USD for one call, or None if the price or the usage is unknown."""
        facts = self._stated.get(model, ModelFacts())
        if usage is None:
            return None
        if facts.input_price is not None and facts.output_price is not None:
            surcharge = (
                _CACHE_WRITE_SURCHARGE if split_model(model)[0] in ("openai", "anthropic") else 0
            )
            read = usage.input_tokens + surcharge * usage.cache_write_tokens
            spent = read * facts.input_price + usage.output_tokens * facts.output_price
            return spent / 1e6
        if is_local(model):
            return 0.0
        price = _listed(model, usage)
        return float(price.total_price) if price else None

    def ceiling(self, model: str, input_tokens: int, output_tokens: int) -> float | None:
        """The most that these tokens can cost: when all the input is written to a cache."""
        return self.cost(model, Usage(input_tokens, output_tokens, cache_write_tokens=input_tokens))

    def context_window(self, model: str) -> int | None:
        if stated := self._stated.get(model, ModelFacts()).context:
            return stated
        if is_local(model):
            return LOCAL_CONTEXT
        price = _listed(model, Usage(1, 1))
        return price.model.context_window if price else None

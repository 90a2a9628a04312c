"""What a model costs and how much it can read: the user's word first, then the price library's."""

from dataclasses import asdict
from datetime import UTC, date, datetime
from functools import lru_cache
from typing import TYPE_CHECKING

from delphi_core.providers.contract import Usage
from delphi_core.providers.model import Model
from delphi_core.providers.model_traits import takes_cache_marks
from delphi_core.providers.registry import hosted_endpoint, provider_of

if TYPE_CHECKING:
    from genai_prices.types import PriceCalculation

LOCAL_CONTEXT = 8192
# What the price library lists for both makers' current models.
_CACHE_WRITE_SURCHARGE = 0.25


@lru_cache(maxsize=1024)
def _library_price(
    model: Model, address: str, usage: Usage, day: date
) -> "PriceCalculation | None":
    """`day` keeps a long-lived process from holding on to yesterday's price."""
    import genai_prices

    counted = genai_prices.Usage(**asdict(usage))
    try:
        if price_list := provider_of(model).price_list:
            return genai_prices.calc_price(counted, model.listed_id, provider_id=price_list)
        # The same model costs different amounts at different hosts, so the name is not enough.
        return genai_prices.calc_price(
            counted, model.listed_id, provider_api_url=address or "unset"
        )
    except (LookupError, ValueError):  # an unlisted model, or counts that do not add up
        return None


def _listed(model: Model, usage: Usage) -> "PriceCalculation | None":
    return _library_price(model, hosted_endpoint(model), usage, datetime.now(UTC).date())


def _pays_to_write(model: Model) -> bool:
    return not model.is_local and (provider_of(model).client != "chat" or takes_cache_marks(model))


def call_cost(model: Model, usage: Usage | None) -> float | None:
    """USD for one call, or None if the price or the usage is unknown."""
    if usage is None:
        return None
    if model.input_price is not None and model.output_price is not None:
        surcharge = _CACHE_WRITE_SURCHARGE if _pays_to_write(model) else 0
        read = usage.input_tokens + surcharge * usage.cache_write_tokens
        return (read * model.input_price + usage.output_tokens * model.output_price) / 1e6
    if model.is_local:
        return 0.0
    price = _listed(model, usage)
    return float(price.total_price) if price else None


def cost_ceiling(model: Model, input_tokens: int, output_tokens: int) -> float | None:
    """The most that these tokens can cost. Writing to a cache is dearer at most hosts, not all."""
    plain = call_cost(model, Usage(input_tokens, output_tokens))
    written = call_cost(model, Usage(input_tokens, output_tokens, cache_write_tokens=input_tokens))
    return None if plain is None or written is None else max(plain, written)


def is_priced(model: Model) -> bool:
    return cost_ceiling(model, 1, 1) is not None


def context_window(model: Model) -> int | None:
    if model.context:
        return model.context
    if model.is_local:
        return LOCAL_CONTEXT
    price = _listed(model, Usage(1, 1))
    return price.model.context_window if price else None

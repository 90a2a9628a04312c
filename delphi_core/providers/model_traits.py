"""What follows from a model's id at any host, and is not in the price library."""

import re
from functools import cache

from delphi_core.providers.model import Model

# Azure spells GPT-3.5 as gpt-35.
_GPT_VERSION = re.compile(r"\bgpt-(\d)(?!\d)(?:\.(\d+))?")
_O_SERIES = r"(^|/)o[134]\b"
# In tokens. The first match holds, and a family whose members differ has the lowest of them.
_OUTPUT_LIMITS = {
    r"\bgpt-[5-9]\b.*-chat": 16_384,
    r"\bgpt-[5-9]\b": 128_000,
    r"\bgpt-4\.1": 32_768,
    r"\bgpt-4o(?!-2024-05)": 16_384,
    _O_SERIES: 65_536,
    r"\bclaude-(opus|sonnet)-4[-.][6-9]\b": 128_000,
    r"\bclaude-(opus|sonnet|fable|mythos)-[5-9]\b": 128_000,
    r"\bclaude-(opus-4[-.]5|sonnet-4|haiku-[4-9])\b": 64_000,
    r"\bclaude-opus-4\b": 32_000,
    r"\bgemini-(2\.5|3(\.\d)?)-(pro|flash)(?!.*-image)": 65_535,
}


@cache
def output_limit(model: Model) -> int | None:
    """The longest reply that a model can be asked for, thinking included."""
    if model.output_limit or model.is_local:
        return model.output_limit
    name = model.listed_id.lower()
    return next((most for family, most in _OUTPUT_LIMITS.items() if re.search(family, name)), None)


def _gpt_version(model: Model) -> tuple[int, int]:
    found = _GPT_VERSION.search(model.listed_id.lower())
    return (int(found[1]), int(found[2] or 0)) if found else (0, 0)


def takes_cache_marks(model: Model) -> bool:
    """From GPT-5.6 on, the cache matches only at marks. Earlier models reject them."""
    return _gpt_version(model) >= (5, 6)


def is_openai_reasoner(model: Model) -> bool:
    return _gpt_version(model) >= (5, 0) or bool(re.search(_O_SERIES, model.listed_id.lower()))

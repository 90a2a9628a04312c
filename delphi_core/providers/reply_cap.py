"""How many tokens a call lets its reply have, thinking included."""

from delphi_core.providers.model import Model
from delphi_core.providers.model_traits import output_limit
from delphi_core.providers.prices import context_window
from delphi_core.providers.tokens import PromptSize

# For a model whose limits are unknown, and one that runs here.
_MODEST_CAP = 3000
# OpenAI's advice for models that think.
_ROOMY_CAP = 25_000
_PLAIN_ANSWER_TOKENS = 1000


def reply_cap(model: Model, prompt: PromptSize, cuts: int = 0, stated: int | None = None) -> int:
    """The `stated` cap or the model's default, doubled for each earlier attempt that was cut off.

    It never passes the model's output limit, or the room that the prompt leaves in its context.
    """
    limit, window = output_limit(model), context_window(model)
    default = _ROOMY_CAP if limit and window and not model.is_local else _MODEST_CAP
    bounds = [(stated or default) << cuts, limit, window and _room(model, window, prompt)]
    return min(filter(None, bounds))


def _room(model: Model, window: int, prompt: PromptSize) -> int:
    likely = max(window - prompt.likely, 1)
    if model.is_local:
        # The embedded server stops where its context ends, while others reject the request.
        return likely
    # A prompt that fits only by the likely count still gets its chance of a short answer.
    return max(window - prompt.ample, min(likely // 2, _PLAIN_ANSWER_TOKENS), 1)

"""Whether a panel's estimate moved by more than asking it again would have moved it.

`verify` holds stored verdicts to this rule, so a new rule must keep this one for them.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from delphi_core.stats.support import Scale

_CONFIDENCE = 0.95
# Rounded answers can all shift alike by luck, so an expert's own noise is taken to be at least
# this share of the scatter between experts.
_LEAST_OWN_NOISE = 1 / 3
_FEWEST_PAIRS = 3


@dataclass(frozen=True)
class FirstAnswer:
    # The seat, its model and its persona.
    voice: tuple[str, str, str | None]
    estimate: float
    # The elicitation that paid for it.
    origin: str


@dataclass(frozen=True)
class PanelDraw:
    """One result of a panel, as far as chance has a part in it."""

    estimate: float
    # The pool of the models alone. People would say the same again.
    models_estimate: float | None
    first_answers: Sequence[FirstAnswer]
    # The models' estimates in the last round.
    last_answers: Sequence[float]
    scale: Scale
    # The unit, the way of pooling and the people's answers. A change to these is no chance event.
    terms: Any
    # The seats' fixed weights.
    weights: dict[str, float]


def beyond_noise(old: PanelDraw, new: PanelDraw) -> bool | None:
    """None unless both are independent answers on the same terms, by two models or more.

    Later rounds hide the noise, as experts converge on wherever round 1 happened to fall. So it
    is measured in round 1, and a move is beyond it in either of two cases (the rule is ours):

    - the mean of round 1 and the final estimate both moved, the same way, by more than
      t(0.975) standard errors of a difference of means (Student 1908);
    - the final estimate moved by more than t(0.975) · √(s₁² + s₂²), which chance would seldom give
      even if each panel had followed one of its experts. It must also exceed the last round's
      own error, since experts who all open with one round number show no noise in round 1.

    Three experts at 9, 10, 11 and then 12, 10, 11 have t(0.975, 2) · 1 = 4.3 as the first limit.
    """
    origins = [{answer.origin for answer in draw.first_answers} for draw in (old, new)]
    same_weights = all(old.weights.get(seat, w) == w for seat, w in new.weights.items())
    if old.terms != new.terms or not same_weights or origins[0] & origins[1]:
        return None
    if math.isclose(old.estimate, new.estimate, rel_tol=1e-12):
        return False
    if old.models_estimate is None or new.models_estimate is None:
        return None
    if min(len(old.first_answers), len(new.first_answers)) < 2:
        return None
    estimates = old.models_estimate, new.models_estimate
    answers = [answer.estimate for draw in (old, new) for answer in draw.first_answers]
    scaled = _transform(new.scale, estimates, [*answers, *old.last_answers, *new.last_answers])
    before, after = ({a.voice: scaled(a.estimate) for a in d.first_answers} for d in (old, new))
    move = scaled(estimates[1]) - scaled(estimates[0])
    first_move = fmean(after.values()) - fmean(before.values())
    agreed_move = min(abs(move), abs(first_move)) if move * first_move > 0 else 0.0
    of_means, of_one_voice = _limits(before, after)
    last_rounds = [[*map(scaled, draw.last_answers)] for draw in (old, new)]
    of_last_round = _limit_of_means(last_rounds) if _has_same_models(before, after) else 0.0
    return agreed_move > of_means or abs(move) > max(of_one_voice, of_last_round)


def _transform(
    scale: Scale, estimates: tuple[float, float], answers: Sequence[float]
) -> Callable[[float], float]:
    """Logarithms of an amount on a log scale, or of the chance of the rarer outcome.

    The logit would let one answer near certainty drown a doubling from 0.45 to 0.9.
    """
    values = [*estimates, *answers]
    if scale == "logit" and min(estimates) > 0.5:
        return (lambda p: -math.log1p(-p)) if max(values) < 1 else float
    return math.log if scale != "linear" and min(values) > 0 else float


def _limits(before: dict[Any, float], after: dict[Any, float]) -> tuple[float, float]:
    """The greatest moves that chance gives to a panel's mean, and to one of its experts."""
    panels = [before, after] if _has_same_models(before, after) else [before]
    degrees, scatter = _scatter([[*panel.values()] for panel in panels])
    of_one_voice, size = _limit(degrees, 2 * scatter), len(before)
    if before.keys() != after.keys() or size < _FEWEST_PAIRS:
        return _limit(degrees, scatter * (1 / size + 1 / len(after))), of_one_voice
    # An expert who is always high is no noise, so each is compared with its own earlier answer.
    changes = _variance([after[voice] - before[voice] for voice in before])
    changes = max(changes, 2 * _LEAST_OWN_NOISE**2 * scatter)
    return _limit(size - 1, changes / size), of_one_voice


def _has_same_models(before: dict[Any, float], after: dict[Any, float]) -> bool:
    """The scatter of a panel with other models says nothing of what the old one would say again."""
    return {model for _, model, _ in before} >= {model for _, model, _ in after}


def _limit_of_means(panels: Sequence[Sequence[float]]) -> float:
    degrees, scatter = _scatter(panels)
    return _limit(degrees, scatter * sum(1 / len(panel) for panel in panels)) if degrees else 0.0


def _limit(degrees: int, squared_error: float) -> float:
    from scipy.special import stdtrit

    return float(stdtrit(degrees, (1 + _CONFIDENCE) / 2)) * math.sqrt(squared_error)


def _scatter(panels: Sequence[Sequence[float]]) -> tuple[int, float]:
    """The degrees of freedom, and the pooled variance within the panels."""
    degrees = sum(len(panel) - 1 for panel in panels)
    squares = math.fsum((len(panel) - 1) * _variance(panel) for panel in panels if len(panel) > 1)
    return degrees, squares / max(degrees, 1)


def _variance(values: Sequence[float]) -> float:
    mean = fmean(values)
    return math.fsum((value - mean) ** 2 for value in values) / (len(values) - 1)

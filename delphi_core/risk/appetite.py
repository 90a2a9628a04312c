"""Whether the chance of a great loss is acceptable."""

import math
from typing import Literal

from delphi_core.formatting import percent
from delphi_core.risk.draws import ModelDraws
from delphi_core.risk.risk_result import AppetiteCheck
from delphi_core.study.risk_section import MAX_DRAWS

# A chance that would show in fewer draws than this cannot be checked.
_LEAST_DRAWS = 10


def check_appetite(draws: ModelDraws) -> tuple[tuple[AppetiteCheck, ...], list[str]]:
    """For the headline and each option, with warnings where the verdict is in doubt."""
    model, limit, count = draws.model, draws.model.section.appetite, draws.model.section.draws
    if limit is None:
        return (), []
    subjects: list[tuple[Literal["headline", "option"], str]] = []
    subjects += [("headline", model.headline)] if model.headline else []
    subjects += [("option", name) for name in model.options]
    checks, warnings = [], []
    advice = " Raise risk.draws." if count < MAX_DRAWS else ""
    for kind, name in subjects:
        drawn = (draws.outputs if kind == "headline" else draws.options)[name]
        step = (model.outputs if kind == "headline" else model.options)[name]
        is_in_doubt = any(doubt.shifts[drawn.averaged] for doubt in draws.doubts)
        is_sure = not (model.graph.steps[step].chance or drawn.mean.error or is_in_doubt)
        share = float((drawn.values > limit.loss).mean())
        error = math.sqrt(share * (1 - share) / count)
        met: bool | None = share <= limit.chance
        # One draw beyond the loss is enough to break a chance of none.
        is_unresolved = max(share, limit.chance) * count < _LEAST_DRAWS and (met or limit.chance)
        if is_unresolved and not is_sure:
            met = None
            warnings.append(
                f"{count:,} draws are too few to tell whether {name} is within an appetite of "
                f"{percent(limit.chance)}.{advice if limit.chance else ''}"
            )
        elif abs(share - limit.chance) < 1.96 * error and limit.chance:
            warnings.append(
                f"{name} is so near the appetite that another seed could turn the verdict.{advice}"
            )
        checks.append(AppetiteCheck(name, share, met, kind, limit.loss, limit.chance, error))
    return tuple(checks), warnings

"""Simulates panels, to count how often `beyond_noise` flags chance, and how often a doubling.

    python -m benchmarks.noise [PAIRS]

docs/methods.md has the figures.
"""

import random
import sys
from collections.abc import Callable
from dataclasses import dataclass
from itertools import product
from statistics import fmean, median

from delphi_core.protocol.adaptive import early_stop
from delphi_core.protocol.judgements import Assessment
from delphi_core.stats.noise import FirstAnswer, PanelDraw, beyond_noise
from delphi_core.stats.support import PROBABILITY_SUPPORT, Support

# The support, and the value about which experts scatter before a doubling.
QUANTITIES = {
    "probability 0.001": (PROBABILITY_SUPPORT, 0.001),
    "probability 0.2": (PROBABILITY_SUPPORT, 0.2),
    "probability 0.45": (PROBABILITY_SUPPORT, 0.45),
    "log scale": (Support(0, scale="log"), 1e6),
    "linear scale": (Support(), 100.0),
}
# The answers that a last round makes of the first round's.
Ending = Callable[[list[float], random.Random], list[float]]
ENDINGS: dict[str, Ending] = {
    "one round": lambda first, _: first,
    "converge on the median": lambda first, _: [median(first)] * len(first),
    "converge, with new noise": lambda first, rng: (
        [fmean(first) * rng.lognormvariate(0, 0.04)] * len(first)
    ),
    "follow one expert": lambda first, rng: [rng.choice(first)] * len(first),
}
# For experts who open with a round number, and each refine it in the last round.
REFINE = "refine"
_ALL_ENDINGS: dict[str, Ending] = ENDINGS | {
    REFINE: lambda first, rng: [fmean(first) * rng.lognormvariate(0, 0.04) for _ in first]
}
PANELS = {"2 experts": 2, "3 experts": 3, "5 experts": 5, "10 experts": 10, "adaptive": 5}


@dataclass(frozen=True)
class Simulated:
    panel: str
    quantity: str
    ending: str
    scatter: float = 0.1
    # The scatter of the experts' lasting biases, and the significant digits that they state.
    bias: float = 0.0
    digits: int = 6

    def share_flagged(self, factor: float, pairs: int) -> float:
        rng, (_, centre) = random.Random(f"{self}{factor}"), QUANTITIES[self.quantity]
        flagged = 0
        for _ in range(pairs):
            biases = [rng.lognormvariate(0, self.bias) for _ in range(PANELS[self.panel])]
            old = self._draw([centre * bias for bias in biases], rng, "old")
            new = self._draw([factor * centre * bias for bias in biases], rng, "new")
            flagged += bool(beyond_noise(old, new))
        return flagged / pairs

    def _draw(self, centres: list[float], rng: random.Random, origin: str) -> PanelDraw:
        support, _ = QUANTITIES[self.quantity]
        most = 0.99 * support.upper
        exact = (min(centre * rng.lognormvariate(0, self.scatter), most) for centre in centres)
        first = [float(f"{value:.{self.digits}g}") for value in exact]
        last = [min(value, most) for value in _ALL_ENDINGS[self.ending](first, rng)]
        for size in (3, 5) if self.panel == "adaptive" else ():
            points = ((x / 2, x, min(1.7 * x, (x + support.upper) / 2)) for x in first[:size])
            group = [Assessment("", "model", (0.05, 0.5, 0.95), each) for each in points]
            if early_stop(group, support, 1):
                first = last = first[:size]
                break
        answers = [FirstAnswer((str(seat), "", None), x, origin) for seat, x in enumerate(first)]
        estimate = fmean(last)
        return PanelDraw(estimate, estimate, answers, last, support.scale, terms=None, weights={})


def main() -> None:
    pairs = int(sys.argv[1]) if sys.argv[1:] else 400
    print(f"{'':40} chance flagged   doubling flagged   (least to greatest over the cases)")
    groups = {
        panel: [Simulated(panel, *case) for case in product(QUANTITIES, ENDINGS)]
        for panel in PANELS
    }
    for name, panel in product(("two digits", "biases of 50%", "scatter of 100%"), PANELS):
        if panel in ("3 experts", "5 experts"):
            keys = {"two digits": (0.1, 0, 2), "biases of 50%": (0.1, 0.5, 6)}.get(name, (1, 0, 6))
            groups[f"{panel}, {name}"] = [Simulated(panel, "log scale", e, *keys) for e in ENDINGS]
    groups["5 experts, one digit, then refined"] = [
        Simulated("5 experts", quantity, REFINE, digits=1) for quantity in QUANTITIES
    ]
    for name, cases in groups.items():
        chance, doubling = ([case.share_flagged(f, pairs) for case in cases] for f in (1, 2))
        shares = (f"{min(each):6.1%} to {max(each):6.1%}" for each in (chance, doubling))
        print(f"{name:38}", *shares, sep="   ")


if __name__ == "__main__":
    main()

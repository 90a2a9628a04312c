"""Times the fit of every suitable family to skewed three-point judgements."""

import math
import time

import numpy as np
from scipy import special

from delphi_core.stats.distribution import THREE_LEVELS
from delphi_core.stats.fitting import fit_families
from delphi_core.stats.support import PROBABILITY_SUPPORT, Support

JUDGEMENTS = 1000


def main() -> None:
    rng = np.random.default_rng(0)
    for name, support, from_scale, centres in [
        ("probabilities", PROBABILITY_SUPPORT, special.expit, (-3, 3)),
        ("rare probabilities", PROBABILITY_SUPPORT, special.expit, (-16, -5)),
        ("amounts", Support(0, math.inf, "log"), np.exp, (0, 15)),
    ]:
        offsets = rng.uniform(0.2, 3, (JUDGEMENTS, 3)) * [-1, 0, 1]
        judgements = from_scale(rng.uniform(*centres, (JUDGEMENTS, 1)) + offsets).tolist()
        start = time.process_time()
        for values in judgements:
            fit_families(THREE_LEVELS, values, support)
        print(f"{name}: {(time.process_time() - start) / JUDGEMENTS * 1e3:.2f} ms a judgement")


if __name__ == "__main__":
    main()

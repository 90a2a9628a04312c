"""Times the classical model on the TU Delft studies, and compares it with EXCALIBUR and ANDURYL.

    python benchmarks/cooke.py FOLDER

FOLDER holds studies.csv, assessments.csv, realizations.csv, published_excalibur.csv,
reference_results.csv and reference_experts.csv; docs/methods.md describes them.
"""

import argparse
import csv
import math
import time
from collections import Counter, defaultdict
from pathlib import Path

from delphi_core.stats.cooke import Weighting, leave_one_out, score_panel
from delphi_core.stats.cooke_items import Item
from delphi_core.stats.measures import Score

DECISION_MAKERS: dict[str, tuple[Weighting, bool]] = {
    "equal": ("equal", False),
    "global": ("global", False),
    "item": ("item", False),
    "global_opt": ("global", True),
    "item_opt": ("item", True),
}
Studies = dict[str, tuple[list[Item], list[float]]]
Scores = dict[tuple[str, str], Score]


def read_rows(path: Path) -> list[dict[str, str]]:
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def load_studies(folder: Path) -> Studies:
    """Each study's seeds and levels."""
    studies: Studies = {
        row["study"]: ([], [float(level) for level in row["quantiles"].split()])
        for row in read_rows(folder / "studies.csv")
    }
    answers: dict[tuple[str, str], dict[str, list[float]]] = defaultdict(dict)
    for row in read_rows(folder / "assessments.csv"):
        levels = studies[row["study"]][1]
        item = answers[row["study"], row["item"]]
        values = item.setdefault(row["expert"], [math.nan] * len(levels))
        values[levels.index(float(row["quantile"]))] = float(row["value"])
    for row in read_rows(folder / "realizations.csv"):
        item = answers[row["study"], row["item"]]
        seed = Item(row["item"], item, row["scale"] == "log", float(row["realization"]))
        studies[row["study"]][0].append(seed)
    return studies


def score_studies(studies: Studies) -> Scores:
    """The score of every decision maker and expert, by study and name."""
    scores: Scores = {}
    for study, (seeds, levels) in studies.items():
        for name, (weighting, optimise) in DECISION_MAKERS.items():
            panel = score_panel(seeds, levels, weighting, optimise)
            scores[study, name] = panel.decision_maker
        scores.update({(study, expert): score for expert, score in panel.experts.items()})
        scores[study, "best_expert"] = max(panel.experts.values(), key=lambda s: s.combined or 0)
    return scores


def disagreements(scores: Scores, path: Path, tolerance: float) -> list[tuple[str, str]]:
    """The rows of a reference table whose calibration or information is not within `tolerance`."""
    apart = []
    for row in read_rows(path):
        key = row["study"], row.get("decision_maker") or row["expert"]
        ours = scores[key].calibration, scores[key].information
        theirs = float(row["calibration"]), float(row["information_seeds"])
        if any(a is None or abs(a - b) > tolerance for a, b in zip(ours, theirs, strict=True)):
            apart.append(key)
    return apart


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    studies = load_studies(folder)
    start = time.perf_counter()
    scores = score_studies(studies)
    print(f"{len(studies)} studies × 5 decision makers: {time.perf_counter() - start:.2f} s")
    for name, tolerance in [
        ("published_excalibur.csv", 0.01),
        ("reference_results.csv", 5e-4),
        ("reference_experts.csv", 2e-4),
    ]:
        rows, apart = len(read_rows(folder / name)), disagreements(scores, folder / name, tolerance)
        print(f"{name}: {rows - len(apart)} of {rows} within {tolerance:g}; not {apart}")
    for name, (weighting, optimise) in list(DECISION_MAKERS.items())[1:]:
        verdicts = Counter(
            leave_one_out(*study, weighting, optimise).verdict for study in studies.values()
        )
        print(f"{name} against equal weights, leaving one seed out: {dict(verdicts)}")


if __name__ == "__main__":
    main()

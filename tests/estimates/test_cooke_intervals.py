"""Under Cooke's pool, the reported percentiles are the decision maker's."""

import numpy as np
import polars as pl
import pytest
from scipy import special, stats

import scalable_delphi as delphi
from tests.reference import reference

DECISION_MAKERS = {
    "equal": {"weights": "equal"},
    "global": {"weights": "global"},
    "global_opt": {"weights": "global", "optimise": True},
    "item": {"weights": "item"},
    "item_opt": {"weights": "item", "optimise": True},
}


@pytest.mark.parametrize(
    ("scale", "stated"),
    [("linear", float), ("log", lambda x: 10 ** (x / 10))],
    ids=["linear", "log"],
)
def test_percentiles_worked_by_hand(folder, scale, stated):
    """Two experts answer the seeds alike, and share the weight. The third misses every seed.

    The target's range, 10 to 110, widens to 0 to 120. The experts' CDFs, and their mean, are:

        at        10      20     30      40        110
        first     0.05    0.5    0.95    172/180   179/180
        second    0.025   0.05   0.275   0.5       0.95
        mean      0.0375  0.275  0.6125  131/180   175/180
    """
    expected = [
        10 + 10 * (0.05 - 0.0375) / (0.275 - 0.0375),
        20 + 10 * (0.5 - 0.275) / (0.6125 - 0.275),
        40 + 70 * (171 - 131) / (175 - 131),
    ]
    known = {f"seed{n}": x for n, x in enumerate([-1, 2, 3, 4, 4.5, 6, 7, 8, 9, 11])}
    on_seeds = {"first": "0,5,10", "second": "0,5,10", "third": "40,41,42"}
    on_target = {"first": (10, 20, 30), "second": (20, 40, 110), "third": (90, 95, 100)}
    rows = ["quantity,expert,unit,scale,low,estimate,high"]
    for expert, values in on_target.items():
        rows += [f"{seed},{expert},days,linear,{on_seeds[expert]}" for seed in known]
        rows += [f"target,{expert},days,{scale}," + ",".join(str(stated(x)) for x in values)]
    folder.write("people.csv", "\n".join(rows))
    pl.DataFrame({"quantity": list(known), "value": list(map(float, known.values()))}).write_csv(
        "known.csv"
    )

    target = delphi.pool("people.csv", "cooke", realizations="known.csv")["target"]
    assert [target.p05, target.p50, target.p95] == pytest.approx(list(map(stated, expected)))
    assert target.estimate == target.p50


class ReferenceStudy:
    """One of the TU Delft studies, with the classical model written out from its definition."""

    def __init__(self, name):
        self.name = name
        self.assessments = self.rows("assessments.csv")
        self.known = dict(self.rows("realizations.csv")["item", "realization"].rows())
        self.is_log = {item: s == "log" for item, s in self.assessments["item", "scale"].rows()}
        self.levels = sorted(set(self.assessments["quantile"]))
        self.masses = np.diff([0, *self.levels, 1])
        self.answers = {item: {} for item in self.is_log}
        for (item, expert), rows in self.assessments.group_by("item", "expert"):
            if len(rows) == len(self.levels):
                self.answers[item][expert] = self.scaled(item, rows.sort("quantile")["value"])

    def rows(self, file):
        table = pl.read_csv(reference("cooke") / file, infer_schema_length=None)
        return table.filter(study=self.name)

    def write_tables(self):
        self.assessments.with_columns(
            quantity="item",
            unit=pl.lit("units"),
            level=pl.format("p{}", (pl.col("quantile") * 100).round().cast(int)),
        ).pivot("level", index=["quantity", "expert", "unit", "scale"], values="value").write_csv(
            "people.csv"
        )
        known = self.rows("realizations.csv").select(quantity="item", value="realization")
        known.write_csv("known.csv")

    def scaled(self, item, values):
        return np.log(np.array(values)) if self.is_log[item] else np.array(values)

    def with_ends(self, item, values):
        stated = self.assessments.filter(item=item)["value"].to_list()
        extent = self.scaled(item, [*stated, self.known.get(item, stated[0])])
        overshoot = np.ptp(extent) / 10
        return np.array([extent.min() - overshoot, *values, extent.max() + overshoot])

    def information(self, item, values):
        edges = self.with_ends(item, values)
        return special.rel_entr(self.masses, np.diff(edges) / np.ptp(edges)).sum()

    def calibration(self, pooled):
        experts = set(self.assessments["expert"])
        fewest = min(sum(e in self.answers[seed] for seed in self.known) for e in experts)
        bins = [np.sum(pooled[s] < self.scaled(s, x) - 1e-9) for s, x in self.known.items()]
        shares = np.bincount(bins, minlength=len(self.masses)) / len(bins)
        statistic = 2 * fewest * special.rel_entr(shares, self.masses).sum()
        return stats.chi2.sf(statistic, len(self.levels))

    def percentiles(self, item, weighting, cutoff):
        """Of the decision maker that the reference's own scores of the experts give."""
        scores = self.rows("reference_experts.csv")["expert", "calibration", "information_seeds"]
        weights, edges = [], []
        for expert, calibration, information in scores.rows():
            if (values := self.answers[item].get(expert)) is not None:
                if weighting == "item":
                    information = self.information(item, values)
                earned = calibration * information if calibration >= cutoff * (1 - 1e-9) else 0
                weights.append(1 if weighting == "equal" else earned)
                edges.append(self.with_ends(item, values))
        grid = np.unique(edges)
        cdfs = [np.interp(grid, one, [0, *self.levels, 1]) for one in edges]
        return np.interp(self.levels, np.average(cdfs, axis=0, weights=weights), grid)


# In turn: a log scale, a missing answer, and five percentiles.
@pytest.mark.parametrize("name", ["atcep_error", "daniela", "tobacco"])
def test_percentiles_agree_with_anduryl(folder, name):
    """The reference lists no percentiles, but the weights behind them and the scores they earn."""
    study = ReferenceStudy(name)
    study.write_tables()
    for maker, options in DECISION_MAKERS.items():
        expected = study.rows("reference_results.csv").filter(decision_maker=maker).to_dicts()[0]
        result = delphi.pool("people.csv", "cooke", realizations="known.csv", **options)
        pooled = {}
        for item in study.answers:
            found = result[str(item)]
            by_level = found.percentiles | {0.05: found.p05, 0.5: found.p50, 0.95: found.p95}
            pooled[item] = study.scaled(item, [by_level[level] for level in study.levels])
            theirs = study.percentiles(item, options["weights"], expected["alpha"])
            assert pooled[item] == pytest.approx(theirs, abs=1e-4 * np.ptp(theirs)), (maker, item)

        information = {item: study.information(item, values) for item, values in pooled.items()}
        scores = {
            "calibration": study.calibration(pooled),
            "information_seeds": np.mean([information[seed] for seed in study.known]),
            "information_all": np.mean(list(information.values())),
        }
        assert scores == pytest.approx({key: expected[key] for key in scores}, abs=5e-4), maker

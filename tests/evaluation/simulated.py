"""Simulated panels: functions from a quantity to an estimate, turned into stored outcomes."""

import random

from delphi_core.evaluation.answers import ExperimentRun, ExpertAnswer, NoAnswer, PanelAnswer
from delphi_core.providers.model import Model
from delphi_core.study.seating import persona_sets, seat_panel

PANEL = seat_panel(persona_sets()["security"], [Model("chat:stand-in")])


def answer(estimate, half_width=0.05, support=None):
    lower, upper = (support.lower, support.upper) if support else (0.0, 1.0)
    low, middle, high = (
        min(max(value, lower), upper)
        for value in (estimate - half_width, estimate, estimate + half_width)
    )
    judgements = tuple(
        ExpertAnswer(
            seat.label, round, low, middle, high, f"{seat.label} in round {round}", ("table",)
        )
        for round in (1, 2)
        for seat in PANEL.seats
    )
    return PanelAnswer(middle, low, high, middle, middle, judgements)


def run(study, estimator, half_width=0.05):
    """An estimator that returns None fails the quantity."""
    estimates = {quantity.id: estimator(quantity) for quantity in study.quantities}
    outcomes = {
        id: NoAnswer("below the quorum")
        if estimate is None
        else answer(estimate, half_width, study.by_id[id].support)
        for id, estimate in estimates.items()
    }
    return ExperimentRun(study, outcomes)


def runs(studies, estimator, half_width=0.05):
    return [run(study, estimator, half_width) for study in studies]


def learner(seed=0):
    """Nearer the truth with each piece of evidence; with all three, within ±0.0115."""
    generator = random.Random(seed)

    def estimate(quantity):
        spread = {1: 0.3, 2: 0.1, 3: 0.0115}[len(quantity.evidence)]
        return quantity.known + generator.uniform(-spread, spread)

    return estimate


def guesser(seed):
    generator = random.Random(seed)
    return lambda quantity: generator.random()


def prompt(study, quantity):
    """Everything that a model is shown of a quantity."""
    evidence = [f"{item.id}\n{item.text}" for item in quantity.evidence]
    bounds = quantity.support.describe()
    return "\n".join(
        [study.context, quantity.question, quantity.unit, bounds, *evidence, *quantity.assumptions]
    )

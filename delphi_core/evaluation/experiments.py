"""From a request to the studies to run and the way to score them. Reads files, calls nothing."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from typing import Any

from delphi_core.errors import BadInput
from delphi_core.evaluation.alignment import Alignment, alignment_study, score_alignment
from delphi_core.evaluation.answers import ExperimentRun
from delphi_core.evaluation.benchmark_table import read_benchmark_table
from delphi_core.evaluation.calibration import Calibration, score_calibration
from delphi_core.evaluation.datasets import BENCHMARKS, Benchmark, load_benchmark, load_human_study
from delphi_core.evaluation.human_table import read_human_table
from delphi_core.evaluation.leave_one_out import calibration_studies, sensitivity_studies
from delphi_core.evaluation.own_panel import known_study, score_known
from delphi_core.evaluation.personas import PersonaAblation, persona_studies, score_personas
from delphi_core.evaluation.recall import Recall, recall_study, score_recall
from delphi_core.evaluation.request import EvaluationRequest
from delphi_core.evaluation.sensitivity import Sensitivity, score_sensitivity
from delphi_core.files.kept import KeptTexts
from delphi_core.providers.model import Model
from delphi_core.providers.prices import is_priced
from delphi_core.stats.support import Support
from delphi_core.study.loader import chosen_model, load_study
from delphi_core.study.seating import DEFAULT_MODEL, persona_sets, seat_panel
from delphi_core.study.values import Panel, Study

Evaluation = Calibration | Sensitivity | Alignment | PersonaAblation | Recall

# From section 4.1 of Lorenz and Fritz, who give the month. Its last day is the cautious reading.
_CUTOFFS = {"openai:gpt-5.1": date(2024, 9, 30), "anthropic:claude-opus-4-1": date(2025, 1, 31)}
_SNAPSHOT = re.compile(r"-\d{4}-?\d\d-?\d\d$")


@dataclass(frozen=True)
class Truth:
    """A value that the panel is compared with: a known one, or a person's estimate."""

    name: str
    value: float
    support: Support


@dataclass(frozen=True)
class EvaluationPlan:
    datasets: Sequence[str]
    truths: Sequence[Truth]
    studies: Sequence[Study]
    # Takes a run of each study, or None for the baselines alone.
    score: Callable[[Sequence[ExperimentRun] | None], Evaluation]
    # Those of its data sets that a recall test can be of.
    benchmarks: Sequence[Benchmark] = ()

    @property
    def models(self) -> list[str]:
        return self.studies[0].model_names if self.studies else []

    def require_prices(self) -> None:
        for model in (model for study in self.studies for model in study.models):
            if not is_priced(model):
                raise BadInput(
                    f"--budget needs the price of {model}, which is unknown. State it with "
                    "--input-price and --output-price, in USD per million tokens."
                )


def plan_evaluation(request: EvaluationRequest, kept: KeptTexts | None = None) -> EvaluationPlan:
    if request.study:
        plan = _of_study(request, request.study, kept)
    else:
        build = _of_humans if request.is_of_humans else _of_benchmarks
        plan = build(request, _with_options(_panel(request), request))
    return replace(plan, studies=()) if request.baselines_only else plan


def _panel(request: EvaluationRequest) -> Panel:
    name, sets = request.personas or ("general" if request.table else "security"), persona_sets()
    if name not in sets:
        raise BadInput(f"--personas: {name!r} is none of {', '.join(sets)}.")
    personas = list(islice(cycle(sets[name]), request.experts or len(sets[name])))
    return seat_panel(personas, [chosen_model(request.model) if request.model else DEFAULT_MODEL])


def _stated(request: EvaluationRequest) -> dict[str, Any]:
    options = {
        "cutoff": request.cutoff,
        "input_price": request.input_price,
        "output_price": request.output_price,
    }
    return {name: value for name, value in options.items() if value is not None}


def _with_options(panel: Panel, request: EvaluationRequest) -> Panel:
    """What the options say of each model, else the study file, else the paper."""

    def settled(model: Model) -> Model:
        published = _CUTOFFS.get(_SNAPSHOT.sub("", model.name))
        return replace(replace(model, cutoff=model.cutoff or published), **_stated(request))

    seats = tuple(replace(seat, model=settled(seat.model)) for seat in panel.seats)
    return replace(panel, seats=seats, mediator=settled(panel.mediator))


def _of_study(request: EvaluationRequest, path: str, kept: KeptTexts | None) -> EvaluationPlan:
    study = load_study(
        path,
        model=request.model,
        allow_path=request.allow_path,
        encoding=request.encoding,
        kept=kept,
    )
    if _stated(request) and len(known_study(study).model_names) > 1:
        raise BadInput(
            f"{path}: the panel has several models, so state cutoffs and prices under "
            "models: in the study."
        )
    study = study.with_each_panel(partial(_with_options, request=request))
    if request.baselines_only and not score_known(study, None).results:
        raise BadInput(
            f"--baselines-only: {path} has no baseline, which needs two or more `known:` values, "
            "all in one unit."
        )
    truths = [Truth(q.id, q.known, q.support) for q in study.quantities if q.known is not None]
    return EvaluationPlan(
        [study.name],
        truths,
        [known_study(study)],
        lambda runs: score_known(study, runs[0] if runs else None),
    )


def _of_benchmarks(request: EvaluationRequest, panel: Panel) -> EvaluationPlan:
    if request.table:
        benchmarks = [read_benchmark_table(Path(request.table), request.encoding)]
    else:
        benchmarks = list(map(load_benchmark, dict.fromkeys(request.benchmarks or BENCHMARKS)))
    truths = [Truth(f"{b.name} · {c.id}", c.value, b.support) for b in benchmarks for c in b.cells]
    plan = partial(EvaluationPlan, [benchmark.name for benchmark in benchmarks], truths)
    if request.evaluation == "recall":
        studies = [recall_study(benchmark, panel) for benchmark in benchmarks]
        return plan(studies, lambda runs: score_recall(benchmarks, runs or ()))
    is_calibration = request.evaluation == "calibration"
    build = calibration_studies if is_calibration else sensitivity_studies
    score = score_calibration if is_calibration else score_sensitivity
    return plan(build(benchmarks, panel, request.seed), partial(score, benchmarks), benchmarks)


def _of_humans(request: EvaluationRequest, panel: Panel) -> EvaluationPlan:
    table = request.table
    humans = read_human_table(Path(table), request.encoding) if table else load_human_study()
    truths = [
        Truth(f"{group} · {quantity.id} · person {place}", value, quantity.support)
        for group, answers in humans.estimates.items()
        for quantity in humans.quantities
        for place, value in enumerate(answers[quantity.id], start=1)
    ]
    plan = partial(EvaluationPlan, [humans.name], truths)
    if request.evaluation == "personas":
        return plan(persona_studies(humans, panel), lambda runs: score_personas(humans, runs or ()))
    return plan([alignment_study(humans, panel)], partial(score_alignment, humans))

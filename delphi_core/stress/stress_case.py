"""A stress test of a study: planned from the journal, and judged from the engine's results."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

from delphi_core.audit.attendance import thin_runs
from delphi_core.engine.outcomes import RunResult
from delphi_core.errors import BadInput
from delphi_core.estimates.judge import Judge
from delphi_core.estimates.resolution import baseline_of
from delphi_core.estimates.result import ResultRecord
from delphi_core.grouping import grouped
from delphi_core.hashing import digest
from delphi_core.risk.inputs import RiskInput
from delphi_core.risk.risk_case import study_model
from delphi_core.risk.risk_model import RiskModel
from delphi_core.risk.study_inputs import (
    MODEL_KEY,
    provenance,
    result_input,
    section_fingerprint,
)
from delphi_core.stats.effects import Effect
from delphi_core.store.journal import Journal
from delphi_core.stress.arms import Comparison, Question
from delphi_core.stress.changes import SCENARIO
from delphi_core.stress.design import StressPlan, affected_by, plan_stress, some_of
from delphi_core.stress.shifts import OutputShift, scenario_shifts, stress_effects
from delphi_core.stress.stress_result import FailedRun, ShiftedHeadline, StressResult
from delphi_core.study.values import Study

ResultsByRun = Mapping[Question, Mapping[int, ResultRecord]]


@dataclass(frozen=True)
class StressCase:
    study: Study
    plan: StressPlan
    model: RiskModel | None
    # The study's own current results for the risk model's inputs.
    own_inputs: dict[str, RiskInput]
    # For each scenario that can be carried through the risk model, its comparisons of the inputs.
    carried: dict[str, list[Comparison]]
    warnings: tuple[str, ...]
    # Stored as the analysis's `inputs`.
    provenance: dict[str, Any]


def stress_case(
    study: Study,
    journal: Journal,
    replicates: int,
    quantities: Collection[str],
    scenarios: Collection[str],
) -> StressCase:
    judge = Judge(study, journal)
    model = study_model(judge) if study.risk and study.scenarios else None
    standings = judge.standings
    own = {name: found for name in standings if (found := judge.rule(name).result)}
    baselines = {name: baseline_of(result) for name, result in own.items()}
    # A follower's panel may have been shown its baseline before a method was corrected.
    for each in standings.values():
        if each.quantity.relative_to in own and each.brief.baseline:
            baselines[each.quantity.relative_to] = each.brief.baseline
    weights = {
        name: {member.label: member.weight for member in result.members}
        for name, result in own.items()
    }
    families = grouped((each.family, each.id) for each in study.quantities)
    tested = dict.fromkeys(id for name in quantities for id in families.get(name, [name]))
    plan = plan_stress(
        _with_passages(judge, tested),
        baselines,
        weights,
        replicates,
        quantities=tested,
        scenarios=scenarios,
    )
    needed = model.quantities if model and model.outputs else ()
    carried, warnings = _carried(study, plan, needed, own)
    used = {each.quantity for each in plan.comparisons}.union(needed if carried else ())
    inputs = provenance(each for name, each in standings.items() if name in used)
    inputs[MODEL_KEY] = {
        "fingerprint": scenarios_fingerprint(study, scenarios),
        "quantities": list(quantities),
        "scenarios": list(scenarios),
    }
    own_inputs = {n: result_input(own[n], study.by_id[n]) for n in needed if n in own}
    return StressCase(study, plan, model, own_inputs, carried, (*plan.warnings, *warnings), inputs)


def _with_passages(judge: Judge, tested: Collection[str]) -> Study:
    """Arms start from the passages that the study's own panel is shown."""
    quantities = []
    for written, standing in zip(judge.study.quantities, judge.in_order(), strict=True):
        if (
            standing.selection
            and standing.selection.unread
            and (written.id in tested or not tested)
        ):
            raise BadInput(f"quantity {written.id}: {standing.problem}. Run the study first.")
        quantities.append(replace(written, evidence=standing.quantity.evidence, library=()))
    return replace(judge.study, quantities=tuple(quantities))


def scenarios_fingerprint(study: Study, named: Collection[str]) -> str:
    """Covers the scenarios named, or else all, and the risk model that they are carried through."""
    asked = [asdict(each) for each in study.scenarios if each.name in named or not named]
    for scenario in asked:
        if not scenario["by_row"]:
            del scenario["by_row"]
    return digest([asked, section_fingerprint(study.risk) if study.risk and asked else None])


def _carried(
    study: Study, plan: StressPlan, needed: Sequence[str], own: Collection[str]
) -> tuple[dict[str, list[Comparison]], list[str]]:
    carried, warnings, inputs = {}, [], set(needed)
    for scenario in study.scenarios:
        change = SCENARIO + scenario.name
        asked = {c.quantity: c for c in plan.comparisons if c.change == change}
        if inputs.isdisjoint(asked):
            continue
        others, affected = [n for n in needed if n not in asked], affected_by(scenario, study)
        if unasked := [name for name in others if name in affected]:
            warnings.append(_left_out(change, f"it also moves {some_of(unasked)}."))
        elif lacking := [name for name in others if name not in own]:
            cause = f"there is no current estimate of {some_of(lacking)}. Run the study first."
            warnings.append(_left_out(change, cause))
        else:
            carried[change] = [each for name, each in asked.items() if name in inputs]
    return carried, warnings


def _left_out(change: str, cause: str) -> str:
    return f"The effect of {change} on the risk outputs is left out: {cause}"


def score_stress(case: StressCase, results: Sequence[RunResult], journal: Journal) -> StressResult:
    """`results` are those of the plan's studies. A stop leaves unfinished quantities unjudged."""
    plan, session = case.plan, results[0]
    runs, failures = _read_runs(plan, results, journal)
    estimates = {key: {n: run.estimate for n, run in arm.items()} for key, arm in runs.items()}
    incomplete = {
        each.quantity
        for each in plan.comparisons
        if min(len(runs[each.control]), len(runs[each.changed])) < plan.replicates
    }
    unfinished = incomplete if session.stopped else set()
    effects = [
        _unjudged(effect) if effect.quantity in unfinished else effect
        for effect in stress_effects(plan, estimates)
    ]
    shifts, warnings = _risk_shifts(case, runs, unfinished)
    headline = case.model.section.headline if case.model else None
    thin = thin_runs(run.missing for arm in runs.values() for run in arm.values())
    return StressResult(
        study=case.study.name,
        effects=tuple(effects),
        risk_shifts=tuple(shifts),
        headline=ShiftedHeadline(headline.output, headline.unit) if headline else None,
        headline_shifts=tuple(s for s in shifts if headline and s.output == headline.output),
        replicates=plan.replicates,
        calls=session.calls,
        cost_usd=session.cost_usd,
        failures=tuple(failures),
        stopped=session.stopped,
        warnings=(*case.warnings, *warnings, *thin, *session.warnings),
    )


def _read_runs(
    plan: StressPlan, results: Sequence[RunResult], journal: Journal
) -> tuple[ResultsByRun, list[FailedRun]]:
    runs: dict[Question, dict[int, ResultRecord]] = defaultdict(dict)
    failures = []
    for arm, result in zip(plan.studies, results, strict=True):
        replicate = arm.replicate or 0
        for each in result.quantities:
            question = Question(arm.experiment, each.quantity)
            if each.elicitation_id is None:
                failures.append(
                    FailedRun(arm.experiment, each.quantity, replicate + 1, each.reason)
                )
                continue
            where = {"study": arm.name, "elicitation_id": each.elicitation_id, **asdict(question)}
            record = journal.last(ResultRecord, **where)
            assert record
            runs[question][replicate] = record
    return runs, failures


def _unjudged(effect: Effect) -> Effect:
    unknown: dict[str, Any] = dict.fromkeys(
        ("baseline", "shift", "noise", "load_bearing", "p_value", "detectable", "wrong_direction")
    )
    return replace(effect, verdict="not finished", **unknown)


def _risk_shifts(
    case: StressCase, runs: ResultsByRun, unfinished: set[str]
) -> tuple[list[OutputShift], list[str]]:
    shifts, warnings = [], []
    for change, comparisons in case.carried.items():
        assert case.model
        if any(each.quantity in unfinished for each in comparisons):
            continue
        arms = {
            question: {
                n: result_input(run, case.study.by_id[each.quantity])
                for n, run in runs[question].items()
            }
            for each in comparisons
            for question in (each.control, each.changed)
        }
        try:
            found = scenario_shifts(comparisons, case.model, case.own_inputs, arms)
        except BadInput as error:
            # The answers are paid for by now, and the effects on the estimates stand.
            warnings.append(_left_out(change, str(error)))
            continue
        shifts += found
        if not found:
            warnings.append(_left_out(change, "no run has all of its estimates."))
    return shifts, warnings

"""Splits the change in the headline's mean between two runs by cause.

The changes are made one at a time, on the same random numbers, and each is given what it adds:
first rows are removed, then the model changes, then the estimates, and last rows are added. So the
parts sum to the whole, and what two changes do only together goes to the later one.
"""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from delphi_core.errors import BadInput
from delphi_core.formatting import PROBABILITY, abridged, apart, count, number
from delphi_core.risk.draws import ModelDraws, draw
from delphi_core.risk.inputs import RiskInput
from delphi_core.risk.risk_model import RiskModel
from delphi_core.risk.risk_result import HeadlineChange
from delphi_core.risk.sampling import Mixture
from delphi_core.risk.snapshot import Snapshot, StoredInput
from delphi_core.risk.stepwise import Alteration, means_along
from delphi_core.study.row_sums import RegisterRow

_ROUNDING = 1e-9
# Keys of the section that cannot change the mean of an output, but for sampling error.
_BESIDE_THE_MEAN = {"headline", "appetite", "decision", "draws", "seed", "outputs", "queries"}

_Cause = tuple[HeadlineChange, Alteration]


def split_change(
    old: Snapshot,
    old_output: str,
    old_mean: float,
    new: Snapshot,
    draws: ModelDraws,
    within_noise: Collection[str],
) -> tuple[HeadlineChange, ...]:
    """`draws` are those of `new`."""
    model, output = draws.model, str(draws.model.headline)
    old_model, new_mean = old.model(), draws.means[output]
    before, after = _rows(old_model, old_output), _rows(model, output)
    tables = {_columns(row) for row in before} & {_columns(row) for row in after}
    removed = [row for row in before if row not in after and _columns(row) in tables]
    added = [row for row in after if row not in before and _columns(row) in tables]

    changes: list[HeadlineChange] = []
    gone: list[_Cause] = []
    if removed:
        earlier = draw(old_model, old.distributions)
        gone = [_row_cause(row, before[row], is_added=False) for row in removed]
        step, alterations = earlier.means[old_output].step, [each for _, each in gone]
        means = means_along(earlier.graph, step, earlier.sampler, (), alterations)
        changes += _amounts([change for change, _ in gone], means)

    used = model.graph.inputs_of([model.outputs[output]])
    kept = [name for name in new.inputs if name in used and name in old.inputs]
    moved = [name for name in kept if old.inputs[name].experts != new.inputs[name].experts]
    causes = [
        *_input_causes(old, new, draws, moved, within_noise),
        *(_row_cause(row, after[row], is_added=True) for row in added),
    ]
    old_inputs = old.distributions
    at_first = {**draws.inputs, **{name: old_inputs[name] for name in moved}}
    if causes:
        guide = _with_rare_events(draws, output, at_first) if moved else draws
        step, alterations = guide.means[output].step, [each for _, each in causes]
        means = means_along(guide.graph, step, model.sampler(at_first), added, alterations)
        changes += _amounts([change for change, _ in causes], means)

    rest = new_mean.value - old_mean - math.fsum(change.amount for change in changes)
    if abs(rest) > _ROUNDING * max(abs(old_mean), abs(new_mean.value)):
        edits = [*_edits(old, new, kept), *(["the headline"] if output != old_output else [])]
        # Such as the last row of an average, which has no value without it.
        told = {name for change in changes for name in change.quantities}
        edits += [each.cause for each, _ in (*gone, *causes) if not told >= {*each.quantities}]
        changes.append(
            HeadlineChange(
                f"the risk model changed: {'; '.join(abridged(edits, 4))}", rest, "model"
            )
            if edits
            else HeadlineChange("sampling error, with the same model", rest, "sampling")
        )
    return tuple(sorted(changes, key=lambda change: -abs(change.amount)))


def _with_rare_events(
    draws: ModelDraws, output: str, at_first: Mapping[str, RiskInput]
) -> ModelDraws:
    """A catastrophe that has since been averted shows only in the earlier importance sampling."""
    now = draws.outputs[output]
    if now.mean.step == now.averaged and draws.graph.steps[now.averaged].chance:
        with suppress(BadInput):
            return draw(draws.model, at_first)
    return draws


def _rows(model: RiskModel, output: str) -> dict[RegisterRow, tuple[str, ...]]:
    return model.rows_behind(model.outputs[output])


def _columns(row: RegisterRow) -> frozenset[str]:
    return frozenset(column for column, _ in row.cells)


def _row_cause(row: RegisterRow, quantities: tuple[str, ...], is_added: bool) -> _Cause:
    cause = f"row {'added' if is_added else 'removed'}: {row.label}"
    change = HeadlineChange(cause, 0, "row_added" if is_added else "row_removed", quantities)
    return change, Alteration(row=row)


def _input_causes(
    old: Snapshot,
    new: Snapshot,
    draws: ModelDraws,
    moved: Sequence[str],
    within_noise: Collection[str],
) -> Iterator[_Cause]:
    noisy: dict[str, Mixture] = {}
    for name in moved:
        before, after, mixture = old.inputs[name], new.inputs[name], draws.sampler.mixtures[name]
        sources = (before.estimate.source, after.estimate.source)
        if sources == ("panel", "panel") and name in within_noise:
            noisy[name] = mixture
            continue
        change = HeadlineChange(f"{name} {_move(before, after)}", 0, "estimate", (name,))
        if "override" in sources:
            what = (
                "ended"
                if sources[1] != "override"
                else "changed"
                if sources[0] == sources[1]
                else "set"
            )
            change = replace(change, cause=f"override {what}: {change.cause}", kind="override")
        yield change, Alteration({name: mixture})
    if noisy:
        cause = f"{count(len(noisy), 'estimate')} moved within noise"
        yield HeadlineChange(cause, 0, "noise", tuple(noisy)), Alteration(noisy)


def _move(before: StoredInput, after: StoredInput) -> str:
    old, new = before.estimate, after.estimate
    was, now = apart([old.estimate, new.estimate], number)
    if (was, old.unit) == (now, new.unit):
        return "changed in its range"
    was += "" if old.unit in (new.unit, PROBABILITY) else f" {old.unit}"
    return f"moved from {was} to {now}" + ("" if new.unit == PROBABILITY else f" {new.unit}")


def _amounts(changes: Sequence[HeadlineChange], means: Sequence[float]) -> Iterator[HeadlineChange]:
    """Changes that break a formula unless they are made together share a line."""
    last, waiting = means[0], list[HeadlineChange]()
    for change, mean in zip(changes, means[1:], strict=True):
        waiting.append(change)
        if math.isnan(mean):
            continue
        if not math.isnan(last):
            cause = "; ".join(abridged([each.cause for each in waiting], 3))
            quantities = tuple(name for each in waiting for name in each.quantities)
            yield HeadlineChange(cause, mean - last, change.kind, quantities)
        last, waiting = mean, []


def _edits(old: Snapshot, new: Snapshot, kept: Sequence[str]) -> Iterator[str]:
    before, after = old.section["outputs"], new.section["outputs"]
    for name in {**after, **before}:
        if before.get(name) != after.get(name):
            yield f"the formula of {name}"
    for key in {**new.section, **old.section}:
        if key not in _BESIDE_THE_MEAN and old.section.get(key) != new.section.get(key):
            yield key
    # A row has a quantity in each of its families, and the first stands for them all.
    edited_rows: dict[tuple[tuple[str, str], ...], str] = {}
    for name, (_, cells) in new.quantities.items():
        if name in old.quantities and old.quantities[name][1] != cells:
            edited_rows.setdefault(tuple(cells.items()), name)
    for name in edited_rows.values():
        for column, cell in new.quantities[name][1].items():
            if (was := old.quantities[name][1].get(column, cell)) != cell:
                yield f"{column} in the row of {name}, from {was} to {cell}"
    pairs = ((old.inputs[name], new.inputs[name]) for name in kept)
    if any((one.root, one.panel) != (other.root, other.panel) for one, other in pairs):
        yield "which estimates are drawn together"

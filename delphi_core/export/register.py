"""The user's own table, with each row's estimates, contribution, last change and warnings."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from delphi_core.audit.history import Change
from delphi_core.errors import BadInput
from delphi_core.estimates.judge import Judge
from delphi_core.estimates.result import ResultRecord
from delphi_core.export.register_tables import Register
from delphi_core.export.sheets import Sheet
from delphi_core.files.text import key_name
from delphi_core.formatting import abridged, count
from delphi_core.grouping import grouped
from delphi_core.providers.model import model_warnings
from delphi_core.risk.propagation import propagate
from delphi_core.risk.risk_case import study_model
from delphi_core.risk.risk_result import Contribution, RiskResult
from delphi_core.risk.study_inputs import read_estimates
from delphi_core.study.relations import check_relation

_ESTIMATE = ("estimate", "p05", "p95", "unit", "source", "status")
_LAST_CHANGE = ("changed_on", "previous_estimate", "change_reason", "beyond_noise")
_CONTRIBUTION = ("contribution", "contribution_share", "tail_contribution", "contribution_unit")
_FORMATS = {"_changed_on": "yyyy-mm-dd", "contribution_share": "0.0%"}
_MOST_NAMED = 5


@dataclass(frozen=True)
class RegisterResults:
    """All that goes beside the rows of a study's registers."""

    judge: Judge
    timelines: Mapping[str, Sequence[Change]]

    def sheets(self, registers: Sequence[Register]) -> list[Sheet]:
        names = [
            re.sub(r"[\[\]:*?/\\']", " ", one.name).strip()[:26] or "Register" for one in registers
        ]
        if len({name.casefold() for name in names}) < len(names):
            names = [f"{place} {name}" for place, name in enumerate(names, start=1)]
        return list(map(self._sheet, names, registers))

    def warnings(self, registers: Sequence[Register]) -> Iterator[str]:
        ids = [id for one in registers for ids in one.families.values() for id in ids]
        if behind := [id for id in ids if self.judge.rule(id).state != "current"]:
            yield (
                f"There is no current estimate of {count(len(behind), 'quantity', 'quantities')}: "
                f"{', '.join(abridged(behind, _MOST_NAMED))}. The status columns mark them. Run "
                "the study, and export again."
            )
        if isinstance(self._risk, str):
            yield f"The contributions are left out: {self._risk}"
        elif self._risk:
            yield from self._risk.warnings
        results = filter(None, map(self._result, ids))
        yield from model_warnings({model for result in results for model in result.models})

    def _sheet(self, name: str, register: Register) -> Sheet:
        table, labels = register.table, _labels(register.families)
        added = [f"{label}_{column}" for label in labels for column in _ESTIMATE]
        added += _CONTRIBUTION if self.judge.study.risk and self.judge.study.risk.headline else ()
        added += [f"{label}_{column}" for label in labels for column in _LAST_CHANGE]
        rows = [
            [
                *own,
                *(cell for id in ids for cell in self._estimate(id)),
                *(self._contribution(ids) if _CONTRIBUTION[0] in added else ()),
                *(cell for id in ids for cell in self._last_change(id)),
                " | ".join(self._row_warnings(zip(labels, ids, strict=True))),
            ]
            for own, *ids in zip(register.own_cells(), *register.families.values(), strict=True)
        ]
        return Sheet(
            name,
            [*table.headings, *(_beside(table.columns, name) for name in (*added, "warnings"))],
            rows,
            formats={
                (position, len(table.columns) + place): format
                for place, column in enumerate(added)
                for ending, format in _FORMATS.items()
                if column.endswith(ending)
                for position in range(len(rows))
            }
            | {
                (position, table.columns.index(column)): format
                for position, row in enumerate(table.rows)
                for column, format in row.formats.items()
            },
        )

    def _result(self, id: str) -> ResultRecord | None:
        return self.judge.rule(id).result or self.judge.standings[id].stored

    def _estimate(self, id: str) -> list[object]:
        if not (result := self._result(id)):
            return [None, None, None, self.judge.study.by_id[id].unit, None, "no estimate"]
        numbers = result.in_force
        status = "current" if self.judge.rule(id).state == "current" else "stale"
        return [numbers.estimate, numbers.p05, numbers.p95, result.unit, result.source, status]

    def _last_change(self, id: str) -> list[object]:
        """The last time that the estimate moved. An edit to another column moves nothing."""
        result, changes = self._result(id), self.timelines.get(id, ())
        if not (result and changes):
            return [None] * len(_LAST_CHANGE)
        if (changes[-1].estimate, changes[-1].unit) != (result.in_force.estimate, result.unit):
            before = changes[-1].estimate if changes[-1].unit == result.unit else None
            return [None, before, "changed since the last run", None]
        last = next(one for one in reversed(changes) if one.previous_estimate != one.estimate)
        return [last.valid_from.date(), last.previous_estimate, last.reason, last.beyond_noise]

    def _row_warnings(self, quantities: Iterable[tuple[str, str]]) -> Iterator[str]:
        for label, id in quantities:
            ruling, result = self.judge.rule(id), self._result(id)
            texts = [f"Not current: {ruling.reason}"] if ruling.state != "current" else []
            if result and (override := result.override_in_force):
                # The panel's warnings are about numbers that are not in use.
                texts.append(
                    f"Overridden by {override.by} until {override.expires}: {override.reason}"
                )
                texts += [one.text for one in result.cautions if one.kind == "override"]
            elif result:
                texts += [one.text for one in result.cautions]
            texts += self._broken_relations.get(id, ())
            yield from (f"{label}: {text}" for text in texts)

    @cached_property
    def _broken_relations(self) -> dict[str, list[str]]:
        relations = self.judge.study.relations
        names = {name for relation in relations for name in relation.quantities}
        results = filter(None, (self.judge.rule(name).result for name in names))
        estimates = {result.quantity: result.in_force.estimate for result in results}
        checks = (check_relation(relation, estimates) for relation in relations)
        return grouped(
            (name, f"The relation {check.finding}")
            for check in checks
            if check.holds is False
            for name in check.quantities
        )

    @cached_property
    def _risk(self) -> RiskResult | str | None:
        """The risk model's result, or why there is none. A stored run might be of other rows."""
        study = self.judge.study
        if not (study.risk and study.risk.headline):
            return "the study names no risk.headline." if study.risk else None
        try:
            model = study_model(self.judge)
            if lacking := [id for id in model.quantities if not self.judge.rule(id).result]:
                named = ", ".join(abridged(lacking, _MOST_NAMED))
                return f"the headline needs a current estimate of {named}."
            result = propagate(model, read_estimates(self.judge, model.quantities).inputs)
        except BadInput as error:
            return str(error)
        return result if result.contributions else "the headline is no sum over rows."

    @cached_property
    def _parts(self) -> dict[str, Contribution]:
        parts = self._risk.contributions if isinstance(self._risk, RiskResult) else ()
        return {id: part for part in parts for id in part.quantities}

    def _contribution(self, ids: Sequence[str]) -> list[object]:
        parts = {self._parts[id].row: self._parts[id] for id in ids if id in self._parts}.values()
        if not parts:
            return [None] * len(_CONTRIBUTION)
        assert isinstance(self._risk, RiskResult)
        headline = self._risk.headline
        assert headline
        mean, tails = sum(one.mean for one in parts), (one.tail_mean or 0 for one in parts)
        tail_mean = None if headline.tail_mean is None else sum(tails)
        return [mean, mean / headline.mean if headline.mean else None, tail_mean, headline.unit]


def _labels(families: Collection[str]) -> list[str]:
    """`breach_{Vendor ID}` heads its columns as `breach`, unless another family would too."""
    short = [re.sub(r"[\W_]*\{[^{}]*\}[\W_]*", "_", family).strip("_") for family in families]
    times = Counter(map(key_name, short))
    pairs = zip(short, families, strict=True)
    return [label if label and times[key_name(label)] == 1 else family for label, family in pairs]


def _beside(own: Collection[str], name: str) -> str:
    return _beside(own, f"delphi_{name}") if key_name(name) in own else name

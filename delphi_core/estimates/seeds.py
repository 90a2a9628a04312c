"""Cooke's weights in a study, earned by models and people alike on its `known:` quantities."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from delphi_core.protocol.judgements import Judgement
from delphi_core.stats import cooke
from delphi_core.stats.support import Support
from delphi_core.study.values import Panel, Quantity


def cooke_item(
    name: str, members: Sequence[Judgement], support: Support, known: float | None = None
) -> cooke.Item:
    answers = {member.label: member.three_points(support) for member in members}
    return cooke.Item(name, answers, support.scale == "log", known)


class SeedScores:
    def __init__(
        self,
        panel: Panel,
        seeds: Sequence[tuple[Quantity, Sequence[Judgement]]],
        failed: Sequence[str],
    ) -> None:
        if not seeds:
            raise ValueError("no seed question has an answer")
        items = [cooke_item(q.id, members, q.support, q.known) for q, members in seeds]
        weighting, optimise = panel.cooke_weights, panel.cooke_optimise
        self._panel = cooke.score_panel(items, weighting=weighting, optimise=optimise)
        validation = cooke.leave_one_out(items, weighting=weighting, optimise=optimise)
        self.report: dict[str, Any] = {
            "experts": {label: asdict(score) for label, score in self._panel.experts.items()},
            "decision_maker": asdict(self._panel.decision_maker),
            "cutoff": self._panel.cutoff,
            "leave_one_out": asdict(validation),
        }
        self._warnings = cooke.caveats(items)
        if failed:
            self._warnings.append(f"The weights leave out seeds that failed: {', '.join(failed)}.")
        if validation.verdict == "not_better":
            self._warnings.append("On seeds left out, Cooke's weights did no better than equal.")

    def weigh(
        self, quantity: Quantity, members: Sequence[Judgement]
    ) -> tuple[dict[str, float], list[str]]:
        """Each member's weight on this quantity, and what weakens those weights."""
        item = cooke_item(quantity.id, members, quantity.support, quantity.known)
        doubts = [*self._panel.doubts([item]), *self._warnings]
        return self._panel.weights(item), doubts

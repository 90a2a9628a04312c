"""Judges the moves that format 1 stored without a verdict, for the migration to format 2."""

import json

from delphi_core.stats.noise import FirstAnswer, PanelDraw, beyond_noise


def judge_first_move(old: str | None, new: str | None) -> bool | None:
    """Each side is the JSON object that the migration's SQL builds of a panel's result."""
    if old is None or new is None:
        return None
    try:
        return beyond_noise(_draw(old), _draw(new))
    except (ValueError, TypeError, KeyError):
        # A damaged row is for `verify` to name, and must not keep the file from opening.
        return None


def _draw(text: str) -> PanelDraw:
    stored = json.loads(text)
    people, models = (
        [
            (member["expert"], member["values"][member["levels"].index(0.5)])
            for member in stored["members"]
            if member["kind"] == kind
        ]
        for kind in ("person", "model")
    )
    first_answers = [
        FirstAnswer((seat, model, persona), float(estimate), origin)
        for seat, model, persona, estimate, origin in stored["first_answers"]
    ]
    return PanelDraw(
        float(stored["estimate"]),
        stored["models_estimate"],
        first_answers,
        [estimate for _, estimate in models],
        stored["scale"],
        terms=(stored["unit"], stored["pool"] | {"weights": None}, people),
        weights=stored["pool"]["weights"],
    )

"""Renders a template as one page that can neither load nor run anything."""

import base64
import hashlib
from collections.abc import Mapping, Sequence
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import jinja2

from delphi_core import formatting
from delphi_core.audit.seal import seal_of
from delphi_core.estimates.moves import move_label
from delphi_core.report.anchors import anchor
from delphi_core.report.axis import axis_for
from delphi_core.report.exceedance_plot import exceedance_plot
from delphi_core.report.family_tables import family_key
from delphi_core.report.formulas import linked_formula
from delphi_core.report.notices import Notice, by_kind
from delphi_core.report.sign_off import sign_off
from delphi_core.report.state import ReportState
from delphi_core.stats.effects import Effect
from delphi_core.stats.summary import DISAGREEMENT, UNCERTAINTY
from delphi_core.store.codec import now

_TEMPLATES = Path(__file__).with_name("templates")


def _finding(effect: Mapping[str, Any]) -> str:
    return Effect(**effect).finding


def _rounded_change(value: float | None) -> str:
    return ("+" if value and value > 0 else "") + formatting.rounded(value)


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_TEMPLATES),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "finding": _finding,
        "linked": linked_formula,
        "family_key": family_key,
        "by_kind": by_kind,
        "rounded_change": _rounded_change,
    }
    formats = (
        "number",
        "rounded",
        "signed",
        "percent",
        "correlation",
        "amount",
        "dollars",
        "moment",
    )
    environment.filters |= {name: getattr(formatting, name) for name in formats}
    environment.globals |= {
        "anchor": anchor,
        "move_label": move_label,
        "UNCERTAINTY": UNCERTAINTY,
        "DISAGREEMENT": DISAGREEMENT,
        "axis_for": axis_for,
        "exceedance_plot": exceedance_plot,
        "PROBABILITY": formatting.PROBABILITY,
    }
    writers = (
        "interval",
        "distribution",
        "count",
        "abridged",
        "number",
        "apart",
        "to_error",
        "with_error",
    )
    environment.globals |= {name: getattr(formatting, name) for name in writers}
    return environment


def render(template: str, state: ReportState, notices: Sequence[Notice], **values: Any) -> str:
    style = (_TEMPLATES / "style.css").read_text("utf-8")
    page = _environment().get_template(f"{template}.html.j2")
    return page.render(
        state=state,
        notices=notices,
        sign_off=sign_off(state),
        seal=seal_of(state.record),
        style=style,
        style_hash=base64.b64encode(hashlib.sha256(style.encode()).digest()).decode(),
        written_at=now(),
        version=version("scalable-delphi"),
        **values,
    )

"""A formula as the user wrote it, with each name a link to what it stands for."""

from collections.abc import Mapping

from markupsafe import Markup, escape

from delphi_core.report.family_tables import family_key
from delphi_core.study.formula import TOKEN


def linked_formula(formula: str, anchors: Mapping[str, str]) -> Markup:
    """`anchors` is by id, and for a family by its `family_key`."""
    pieces = []
    for token in TOKEN.finditer(" ".join(formula.splitlines())):
        is_function = token.string[token.end() :].lstrip().startswith("(")
        name = token["quoted"] or token["name"]
        target = anchors.get(name) or anchors.get(family_key(name)) if name else None
        if target and not is_function:
            pieces.append(Markup('<a href="#{}">{}</a>').format(target, token[0]))
        else:
            pieces.append(escape(token[0]))
    return Markup().join(pieces)

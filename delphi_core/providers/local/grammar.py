"""GBNF grammars that leave a small model no way to write an invalid reply."""

import json
import os
import re
import textwrap
from collections.abc import Iterable, Sequence
from decimal import Decimal

DECIMALS = 12
STEP = Decimal(1).scaleb(-DECIMALS)
LARGEST = Decimal(10**15) - STEP

_CHARACTER = r'[^"\\\x00-\x1f\x7f]'
_SENTENCE_BREAK = re.compile(r"(?<=[.!?])\s+(?![a-z])|(?<=。)|\n(?![a-z])")
_LONGEST_QUOTATION = 240
# Enough of a sentence for the model to know which it is choosing.
_SHORTEST_LEAD = 20


def _literal(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def _digits(low: str, high: str, before_point: int) -> str:
    """The digit strings from `low` to `high`, of equal length, where trailing zeros may go."""
    if not low:
        return ""
    zeros, nines = "0" * (len(low) - 1), "9" * (len(low) - 1)
    first, last = int(low[0]), int(high[0])
    if first == last or (low[1:] == zeros and high[1:] == nines):
        branches = [(first, last, low[1:], high[1:])]
    else:
        branches = [
            (first, first, low[1:], nines),
            (first + 1, last - 1, zeros, nines),
            (last, last, zeros, high[1:]),
        ]
    choice = "|".join(
        f"[{start}-{end}]{_digits(rest_low, rest_high, before_point - 1)}"
        for start, end, rest_low, rest_high in branches
        if start <= end
    )
    point = "[.]" if before_point == 0 else ""
    may_end = before_point <= 0 and not low.strip("0")
    return f"({point}({choice})){'?' if may_end else ''}"


def _unsigned(low: Decimal, high: Decimal) -> str:
    choices = []
    for length in range(len(str(int(low))), len(str(int(high))) + 1):
        shortest = Decimal(10 ** (length - 1) if length > 1 else 0)
        ends = max(low, shortest), min(high, 10**length - STEP)
        first, last = (f"{abs(end):.{DECIMALS}f}".replace(".", "") for end in ends)
        choices.append(_digits(first, last, length))
    return f"({'|'.join(choices)})"


def number_between(low: Decimal, high: Decimal) -> str:
    """The plain decimals from `low` to `high`. The text is both GBNF and a regular expression."""
    choices = []
    if high >= 0:
        choices.append(_unsigned(max(low, Decimal(0)), high))
    if low < 0:
        choices.append("[-]" + _unsigned(max(-high, STEP), -low))
    return f"({'|'.join(choices)})"


def _sentence(longest: int) -> str:
    return rf'"\"" [A-Za-z] {_CHARACTER}{{19,{longest - 1}}} "\""'


def field(before: str, low: Decimal, high: Decimal, after: str) -> str:
    return f"root ::= {_literal(before)} {number_between(low, high)} {_literal(after)}"


def quotation_starts(evidence: Iterable[tuple[str, str]]) -> dict[str, str]:
    """Each way to start a reply by quoting a sentence, cut where it is unique, and its remainder.

    The model writes only the start. It reads the remainder, which is several times quicker.
    """
    ids: dict[str, str] = {}
    for name, text in evidence:
        for sentence in _SENTENCE_BREAK.split(text):
            words = " ".join(sentence.split())
            for piece in textwrap.wrap(words, _LONGEST_QUOTATION, break_on_hyphens=False):
                if piece.isprintable() and sum(map(str.isalnum, piece)) > 3:
                    ids.setdefault(piece, name)
    ordered, starts = ["", *sorted(ids), ""], {}
    for before, piece, after in zip(ordered, ordered[1:], ordered[2:], strict=False):
        shared = max(len(os.path.commonprefix([piece, one])) for one in (before, after))  # noqa: RUF071  # texts, not paths
        cut = f"{piece} ".find(" ", min(max(shared + 1, _SHORTEST_LEAD), len(piece)))
        start = '{"quotations": [{"text": ' + _literal(piece[:cut])[:-1]
        starts[start] = f'{_literal(piece[cut:])[1:]}, "evidence_id": {_literal(ids[piece])}}}],'
    return starts


def one_of(texts: Iterable[str]) -> str:
    return f"root ::= {' | '.join(map(_literal, texts))}"


def opening(evidence_ids: Sequence[str], low: Decimal, high: Decimal) -> str:
    """An expert's reply from after its quotations as far as its estimate."""
    cited = " | ".join(_literal(_literal(name)) for name in evidence_ids)
    citations = (
        f'(({cited}) (", " ({cited})){{0,{min(len(evidence_ids), 4) - 1}}})?' if cited else ""
    )
    return (
        rf'root ::= " \"evidence_ids\": [" {citations} "], \"rationale\": " {_sentence(400)} '
        rf'", \"estimate\": " {number_between(low, high)} ","'
    )


def string_lists(names: Sequence[str]) -> str:
    """An object with one or two short strings under each name. Allowed none, it writes none."""
    members = ' ", " '.join(_literal(f'"{name}": [') + ' items "]"' for name in names)
    return f'root ::= "{{" {members} "}}"\nitems ::= item (", " item)?\nitem ::= {_sentence(120)}'


def pairs(questions: Sequence[str], passages: Sequence[str]) -> str:
    """A reader's reply: for each question in turn, up to three passages. More would not fit."""
    ids = " | ".join(_literal(json.dumps(name)) for name in passages)
    rules = [r'root ::= "{\"relevant\": [" from0? "]}"', f"passage ::= {ids}"]
    for index, question in enumerate(questions):
        opening = _literal(f'{{"question": "{question}", "passage": ')
        own = f'pair{index} (", " pair{index}){{0,2}}'
        rest = f"from{index + 1}" if index + 1 < len(questions) else ""
        rules.append(f'pair{index} ::= {opening} passage "}}"')
        rules.append(
            f'from{index} ::= {own} (", " {rest})? | {rest}' if rest else f"from{index} ::= {own}"
        )
    return "\n".join(rules)

"""The hidden cell in each row of a form, which says what its person was shown.

Forms are kept for as long as their answers count, so its spelling must never change.
"""

from delphi_core.hashing import digest
from delphi_core.study.values import Quantity

STAMP_COLUMN = "form_stamp"
# Ends the stamp of a question that went to the whole panel, as nobody had a row for it. The first
# such form to come back must not make its person the only one who is awaited.
TO_EVERYONE = "-all"


def _question_part(quantity: Quantity) -> str:
    # The letter keeps a spreadsheet from taking it for a number.
    return f"q{digest([quantity.question, quantity.unit])[:12]}"


def form_stamp(quantity: Quantity, context_hash: str) -> str:
    """`quantity` has its chosen passages among its evidence."""
    evidence = sorted(item.sha256 for item in quantity.evidence)
    return f"{_question_part(quantity)}-{digest([evidence, context_hash])[:8]}"


def is_for_question(stamp: str, quantity: Quantity) -> bool:
    return stamp.partition("-")[0] == _question_part(quantity)

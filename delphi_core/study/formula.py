"""Parses a formula into a list of allowed operations. Nothing in it is ever run as code."""

import ast
import re
from collections.abc import Container
from dataclasses import dataclass
from typing import Literal

from delphi_core.errors import BadInput, suggestion

MAX_TERMS = 1_000

# The least and the greatest number of arguments.
FUNCTIONS = {
    **dict.fromkeys(("abs", "exp", "log", "sqrt", "bernoulli", "poisson", "same", "sum"), (1, 1)),
    "sum_over": (2, 2),
    "min": (2, MAX_TERMS),
    "max": (2, MAX_TERMS),
}
_OPERATORS: dict[type[ast.AST], str] = {
    ast.Add: "+",
    ast.Sub: "-",
    ast.Mult: "*",
    ast.Div: "/",
    ast.Pow: "**",
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
    ast.GtE: ">=",
    ast.Eq: "==",
}
TOKEN = re.compile(
    r"`(?P<quoted>[^`]+)`"
    r"|(?P<number>(?:[0-9][0-9_]*\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)"
    r"|(?P<name>(?:\w|\{[^{}]+\})+)"
    r"|(?P<sign>[-+*/(),<>=\s])"
    r"|(?P<other>.)"
)
_ADVICE = {"^": " Write a power as **.", "%": " Write 25% as 0.25.", "×": " Multiply with *."}
_ALLOWED = "numbers, names, + - * / **, one comparison at a time, and " + ", ".join(FUNCTIONS)


@dataclass(frozen=True)
class Term:
    """One entry of a formula in postfix order. `sum` keeps its argument apart, as `body`."""

    kind: Literal["number", "name", "operation", "sum"]
    text: str
    arity: int = 0
    body: tuple["Term", ...] = ()


def parse(formula: str, place: str, known: Container[str]) -> tuple[Term, ...]:
    """`known` holds the model's names, so that an id is never taken for arithmetic."""
    _refuse_ambiguity(formula, place, known)
    source, leaves = _with_placeholders(formula, place)
    try:
        tree = ast.parse(source, mode="eval")
    except (SyntaxError, RecursionError, MemoryError):
        raise BadInput(
            f"{place}: this is not a formula. Check its brackets and operators, and put backticks "
            "around an id with spaces or other signs, as in `outage cost`."
        ) from None
    return _postfix(tree.body, leaves, place, inside_sum=False)


def names_in(terms: tuple[Term, ...]) -> list[str]:
    inner = (part for term in terms for part in (term, *term.body))
    return [term.text for term in inner if term.kind == "name"]


def _refuse_ambiguity(formula: str, place: str, known: Container[str]) -> None:
    bare = re.sub(r"`[^`]*`", " ", formula)
    if comma := re.search(r"(?<![\w.])[0-9][0-9.]*,[0-9]+", bare):
        raise BadInput(
            f"{place}: {comma[0]} is ambiguous. Write numbers as 1250.5, and put a space after a "
            "comma between arguments."
        )
    for word in re.findall(r"[\w{}.-]+", bare):
        if word in known and re.search(r"^[0-9]|[.-]", word):
            raise BadInput(
                f"{place}: {word} is an id, but reads as arithmetic. Write `{word}` in backticks "
                "for the id; for arithmetic, add spaces or a decimal point."
            )


def _with_placeholders(formula: str, place: str) -> tuple[str, list[Term]]:
    """Swap names and numbers for _0, _1, …, so that Python's own rules for them do not apply."""
    source, leaves = [], list[Term]()
    for token in TOKEN.finditer(formula):
        if token["other"]:
            advice = _ADVICE.get(token[0], " An id with such signs goes in backticks.")
            raise BadInput(f"{place}: {token[0]!r} is not allowed in a formula.{advice}")
        if token["sign"]:
            source.append(" " if token[0].isspace() else token[0])
            continue
        source.append(f" _{len(leaves)} ")
        leaves.append(Term("number" if token["number"] else "name", token["quoted"] or token[0]))
    if len(leaves) > MAX_TERMS:
        raise BadInput(f"{place}: over the limit of {MAX_TERMS:,} names and numbers in a formula.")
    return "".join(source).strip(), leaves


def _postfix(root: ast.expr, leaves: list[Term], place: str, inside_sum: bool) -> tuple[Term, ...]:
    backwards, pending = [], [root]
    while pending:
        term, operands = _read_node(pending.pop(), leaves, place)
        if term.text == "sum" and term.kind == "operation":
            if inside_sum:
                raise BadInput(f"{place}: a sum inside a sum needs an output of its own.")
            body = _postfix(operands.pop(), leaves, place, inside_sum=True)
            term = Term("sum", "sum", body=body)
        backwards.append(term)
        pending += operands
    return tuple(reversed(backwards))


def _read_node(node: ast.expr, leaves: list[Term], place: str) -> tuple[Term, list[ast.expr]]:
    match node:
        case ast.Name(id=placeholder):
            return leaves[int(placeholder[1:])], []
        case ast.UnaryOp(op=ast.USub(), operand=operand):
            return Term("operation", "negative", 1), [operand]
        case (
            ast.BinOp(left=left, op=operator, right=right)
            | ast.Compare(left=left, ops=[operator], comparators=[right])
        ) if type(operator) in _OPERATORS:
            return Term("operation", _OPERATORS[type(operator)], 2), [left, right]
        case ast.Call(func=ast.Name(id=placeholder), args=arguments, keywords=[]):
            name = leaves[int(placeholder[1:])].text
            if name not in FUNCTIONS:
                hint = suggestion(name, FUNCTIONS) or f" A formula may use {_ALLOWED}."
                raise BadInput(f"{place}: there is no function {name!r}.{hint}")
            least, most = FUNCTIONS[name]
            if not least <= len(arguments) <= most:
                wanted = f"{least} or more" if most > least else least
                raise BadInput(f"{place}: {name} takes {wanted}, not {len(arguments)} arguments.")
            return Term("operation", name, len(arguments)), list(arguments)
    raise BadInput(f"{place}: a formula may use only {_ALLOWED}.")

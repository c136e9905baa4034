"""The formulas of derived measures, such as `log(bili)`. The service computes them too.

A formula is parsed as a Python expression and never run as one: only the operations below exist.
"""

import ast
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache, reduce

import numpy as np
from numpy.typing import NDArray

from trajecta.arrays import Array, Mask
from trajecta.cohort.histories import Histories, carry_forward
from trajecta.cohort.measures import canonical_name
from trajecta.errors import UserError, unknown_name

MAX_LENGTH = 2000  # characters
MAX_DEPTH = 100

Columns = Mapping[str, Array]
Step = Callable[[Columns], Array]

_OPERATORS: dict[type, np.ufunc] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: np.power,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
}
_OF_ONE: dict[str, np.ufunc] = {
    "abs": np.absolute,
    "exp": np.exp,
    "log": np.log,
    "log1p": np.log1p,
    "log2": np.log2,
    "log10": np.log10,
    "sqrt": np.sqrt,
}
_OF_SEVERAL: dict[str, Callable[..., Array]] = {
    "max": lambda *values: reduce(np.maximum, values),
    "min": lambda *values: reduce(np.minimum, values),
    "mean": lambda *values: reduce(np.add, values) / len(values),
}
_SYNTAX = (
    "A formula has numbers, names, brackets, + - * / ^ and the functions "
    f"{', '.join([*_OF_ONE, *_OF_SEVERAL])}."
)


@dataclass(frozen=True)
class Formula:
    names: frozenset[str]  # of the values that it reads
    compute: Step  # NaN where one of them is missing, or any step has no finite result


@lru_cache(maxsize=4096)
def parse_formula(text: str) -> Formula:
    """Names are matched as a file's headers are. One that is not a plain word goes in quotes."""
    if len(text) > MAX_LENGTH:
        raise UserError(f"A formula may have {MAX_LENGTH:,} characters, not {len(text):,}.")
    if "#" in re.sub(r"'[^']*'|\"[^\"]*\"", "", text):  # Python would drop what follows
        raise UserError(f"A formula cannot hold a comment. {_SYNTAX}")
    try:
        tree = ast.parse(" ".join(text.replace("^", "**").split()), mode="eval")
    except (SyntaxError, RecursionError, MemoryError):
        raise UserError(f"{text!r} is not a formula. {_SYNTAX}") from None
    names: set[str] = set()
    compute = _compile(tree.body, names, depth=0)
    return Formula(frozenset(names), compute)


def derived_values(
    formulas: Sequence[str], histories: Histories
) -> tuple[NDArray[np.float32], Mask]:
    """(visits, formulas) their values, and where one is undefined although its inputs are known.

    Measures are the visit's own. Covariates, and the head size, are the latest known.
    """
    columns = {
        **dict(zip(histories.covariate_names, histories.covariates.T, strict=True)),
        **dict(zip(histories.measures, histories.values.T, strict=True)),
        "age": histories.age.astype(np.float32),
    }
    if "icv" in columns:
        columns["icv"] = carry_forward(columns["icv"][:, None], histories.offsets)[:, 0]
    values = np.empty((len(histories.age), len(formulas)), dtype=np.float32)
    is_known = np.ones(values.shape, dtype=bool)
    for column, formula in enumerate(map(parse_formula, formulas)):
        values[:, column] = formula.compute(columns)
        for name in formula.names:
            is_known[:, column] &= ~np.isnan(columns[name])
    return values, is_known & np.isnan(values)


def _compile(node: ast.expr, names: set[str], depth: int) -> Step:
    """The function that computes `node`. The names that it reads are added to `names`."""
    operation: Callable[..., Array]
    if depth > MAX_DEPTH:
        raise UserError(f"A formula may chain {MAX_DEPTH} operations. For many terms, use mean.")
    match node:
        case ast.Name(id=text) | ast.Constant(value=str(text)):
            names.add(name := canonical_name(text))
            return lambda columns: columns[name]
        case ast.Constant(value=int(number) | float(number)) if number < 1e38:
            return lambda _: np.array(number, dtype=np.float32)
        case ast.BinOp(left, operator, right) if type(operator) in _OPERATORS:
            operation, operands = _OPERATORS[type(operator)], [left, right]
        case ast.UnaryOp(sign, operand) if type(sign) in _OPERATORS:
            operation, operands = _OPERATORS[type(sign)], [operand]
        case ast.Call(ast.Name(id=function), operands, []):
            if function not in _OF_ONE | _OF_SEVERAL:
                raise unknown_name("function", function, _OF_ONE | _OF_SEVERAL)
            if not operands or (function in _OF_ONE) != (len(operands) == 1):
                count = "one value" if function in _OF_ONE else "two or more values"
                raise UserError(f"{function} takes {count}, unlike {ast.unparse(node)!r}.")
            operation = (_OF_ONE | _OF_SEVERAL)[function]
        case _:
            raise UserError(f"{ast.unparse(node)!r} cannot be computed. {_SYNTAX}")
    steps = [_compile(operand, names, depth + 1) for operand in operands]
    return lambda columns: _apply(operation, [step(columns) for step in steps])


def _apply(operation: Callable[..., Array], operands: list[Array]) -> Array:
    """Computed in double precision and rounded to single, as the recorded values are.

    So `x - 0.1` is exactly 0 where x is 0.1. An infinity becomes NaN at once, or a later step
    could hide it, as in `1 / (1 / 0)`.
    """
    with np.errstate(all="ignore"):
        result = np.float32(operation(*(operand.astype(np.float64) for operand in operands)))
    is_void = reduce(np.logical_or, map(np.isnan, operands), np.isinf(result))
    return np.where(is_void, np.float32("nan"), result)

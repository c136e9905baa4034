"""Declaring a cohort's derived measures. A fold's `Preparation` computes them."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from trajecta.cohort.formulas import derived_values, parse_formula
from trajecta.cohort.histories import DEMOGRAPHICS
from trajecta.cohort.measures import canonical_name
from trajecta.cohort.table import RESERVED_COLUMNS, Cohort
from trajecta.errors import UserError, unknown_name


def with_derived(cohort: Cohort, formulas: Mapping[str, str]) -> Cohort:
    """The cohort with a derived measure for each name in `formulas`.

    A formula that is undefined at any visit is refused. Taking those values as missing would hide
    from the model just the people whose score has reached zero.
    """
    derived: dict[str, str] = {}
    for given, text in formulas.items():
        name = canonical_name(given)
        try:
            if not name or name in (*cohort.visits, *RESERVED_COLUMNS, *derived):
                raise UserError("The name is taken. Choose another.")
            if name in cohort.histories.covariate_names:
                raise UserError("The name is a covariate's. Choose another.")
            _require_known_names(cohort, text, set(map(canonical_name, formulas)))
            _require_defined(cohort, text)
        except UserError as error:
            raise UserError(f"Derived measure {given}: {error}") from None
        derived[name] = text
    # A manifest sorts its keys, and the model must come out the same when made again from it.
    return replace(cohort, derived=dict(sorted(derived.items()))) if derived else cohort


def _require_known_names(cohort: Cohort, text: str, derived: set[str]) -> None:
    names = parse_formula(text).names
    numbers = (name for name in cohort.covariates if cohort.visits[name].dtype.kind == "f")
    known = {*cohort.measures, *numbers, *DEMOGRAPHICS, "age"}
    for name in sorted(names - known):
        if name in derived:
            raise UserError(f"{name} is derived itself. Write its formula out in brackets.")
        raise UserError(
            f"{unknown_name('measure or numeric covariate', name, known)} A column that was left "
            "out must be listed under `measures` or `covariates`."
        )
    if names.isdisjoint(cohort.measures):
        raise UserError("Its formula must read at least one measure.")


def _require_defined(cohort: Cohort, text: str) -> None:
    values, undefined = derived_values([text], cohort.histories)
    if undefined.any():
        raise UserError(
            f"{text} is undefined at {undefined.sum():,} visits, as a logarithm of zero or a "
            "division by zero is. Change it to cover them, as in log1p(x) or x / max(y, 0.5)."
        )
    if np.isnan(values).all():
        raise UserError(f"No visit has all of {', '.join(sorted(parse_formula(text).names))}.")

"""scikit-learn estimators as plain data: `{class: PATH, parameters: {...}}`, nested at will."""

from collections.abc import Iterator
from importlib import import_module
from inspect import signature
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from trajecta.errors import UserError, unknown_name

# Where scikit-learn's fitted estimators keep training rows, or say which rows they kept.
_ROWS = {"_fit_X", "support_vectors_", "X_train_", "X_fit_", "X_", "component_indices_"}


def build_estimator(path: str, parameters: dict[str, Any]) -> Any:
    """The estimator at a class path, unfitted. Nothing outside scikit-learn is ever imported."""
    found = _estimator_class(path)
    for key in parameters.keys() - signature(found).parameters.keys():
        raise unknown_name(f"parameter of {found.__name__}", key, signature(found).parameters)
    if parameters.get("memory"):
        raise UserError("`memory` would store the training data in pickles. Leave it out.")
    try:
        return found(**{key: _built(value) for key, value in parameters.items()})
    except TypeError as error:
        raise UserError(f"{path} needs more parameters: {error}") from None


def describe_estimator(estimator: Any) -> dict[str, Any]:
    """The `class` and `parameters` from which `build_estimator` makes its like."""
    kind = type(estimator)
    if not (isinstance(estimator, BaseEstimator) and kind.__module__.startswith("sklearn.")):
        raise UserError(
            f"A {kind.__name__} is not one of scikit-learn's estimators or a plain value, so it "
            "could not be recorded. Any other model can be a family of your own."
        )
    defaults = signature(kind).parameters
    return {
        "class": f"{kind.__module__.partition('._')[0]}.{kind.__name__}",
        "parameters": {
            key: _described(value)
            for key, value in estimator.get_params(deep=False).items()
            if repr(value) != repr(defaults[key].default)
        },
    }


def holds_rows(fitted: Any) -> bool:
    """Whether the estimator, or any within it, keeps training rows."""
    return any(_ROWS & vars(own).keys() for own in estimators_in(fitted))


def estimators_in(value: Any) -> Iterator[Any]:
    """Every estimator that can be reached from `value`, fitted copies included."""
    if isinstance(value, np.ndarray) and value.dtype == object:
        value = value.tolist()
    elif type(value).__module__.startswith("sklearn.") and hasattr(value, "__dict__"):
        if isinstance(value, BaseEstimator):
            yield value
        value = list(vars(value).values())
    if isinstance(value, list | tuple):
        for part in value:
            yield from estimators_in(part)


def _estimator_class(path: str) -> Any:
    module, _, name = path.rpartition(".")
    if module.count(".") != 1 or not module.startswith("sklearn."):
        raise UserError(
            f"{path!r} is not a class path in scikit-learn, such as "
            "sklearn.ensemble.RandomForestClassifier. Any other model can be a family of your own."
        )
    if (package := module.removeprefix("sklearn.")) not in import_module("sklearn").__all__:
        raise unknown_name("module of scikit-learn", package, import_module("sklearn").__all__)
    members = vars(getattr(import_module("sklearn"), package))
    classes = {
        key: own
        for key, own in members.items()
        if isinstance(own, type) and issubclass(own, BaseEstimator)
    }
    if name not in classes:
        raise unknown_name(f"estimator in {module}", name, classes)
    return classes[name]


def _built(value: Any) -> Any:
    match value:
        case {"class": str(path)}:
            for key in value.keys() - {"class", "parameters"}:
                raise UserError(f"{key} belongs under the `parameters` of {path}.")
            return build_estimator(path, value.get("parameters") or {})
        case dict():  # JSON turns the labels in `class_weight` into text
            return {int(k) if str(k).isdigit() else k: _built(v) for k, v in value.items()}
        case [str(name), {"class": _} as step, *rest]:  # of a pipeline or a vote
            return name, _built(step), *rest
        case list():
            return tuple(value) if all(map(np.isscalar, value)) else list(map(_built, value))
    return value


def _described(value: Any) -> Any:
    match value:
        case np.generic() | np.ndarray():
            return value.tolist()
        case None | str() | int() | float():
            return value
        case list() | tuple():
            return list(map(_described, value))
        case dict():
            return {str(key): _described(own) for key, own in value.items()}
    return describe_estimator(value)

"""Which column plays which part, in a new fit or for a fitted model."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...models.model import Model
from .encoding import quoted
from .layout import Table


@dataclass(frozen=True)
class Roles:
    """What the user says about the columns, each given by name or number."""

    target: str | None = None
    features: Sequence[str] = ()
    exclude: Sequence[str] = ()
    weights: str | None = None
    categorical: Sequence[str] = ()
    drop_incomplete: bool = False
    keep_totals: bool = False


def find_column(table: Table, name: str, option: str) -> int:
    found = table.find(name)
    if found is None and name.isdecimal():
        numbered = np.flatnonzero(np.array(table.positions) == int(name))
        found = int(numbered[0]) if len(numbered) else None
    if found is None:
        raise ValueError(f"{option}: there is no column {name!r}; the columns are {quoted(table.names, 40)}")
    return found


def select_columns(table: Table, lists: Sequence[str], option: str) -> list[int]:
    """The columns in comma-separated `lists`; a name that holds a comma must be a list of its own."""
    names = [name for text in lists for name in ([text] if table.find(text) is not None else text.split(","))]
    return list(dict.fromkeys(find_column(table, name.strip(), option) for name in names))


def assign_roles(table: Table, roles: Roles) -> tuple[int, list[int], list[int]]:
    """The columns of a new fit's target, features and weights (none or one)."""
    weights = [] if roles.weights is None else [find_column(table, roles.weights, "--weights")]
    chosen, excluded = (
        select_columns(table, roles.features, "--features"),
        select_columns(table, roles.exclude, "--exclude"),
    )
    free = [k for k in range(len(table.names)) if k not in (*weights, *excluded)]
    if len(free) < 2:
        raise ValueError(
            f"a fit needs a feature and a target, but it has only {[table.names[k] for k in free]}; "
            "if its columns were not told apart, give --separator"
        )
    target = free[-1] if roles.target is None else find_column(table, roles.target, "--target")
    if target in chosen or target in weights:
        part = "a feature" if target in chosen else "the weights"
        raise ValueError(f"column {table.names[target]!r} cannot be both the target and {part}; see --target")
    features = [k for k in chosen or free if k != target and k not in excluded]
    if not features:
        raise ValueError("--exclude leaves none of --features")
    for column in (*features, target):
        table.find(table.names[column])  # a model finds its columns by name, so each must have its own
    return target, features, weights


def model_features(
    table: Table, roles: Roles, model: Model, taken: list[int], with_target: bool
) -> tuple[list[int], list[str]]:
    """Where the model's columns are: by name, or by order when the model or the table has no names."""
    wanted = [column.name for column in model.columns or ()]
    count = len(wanted) or model.network.n_features
    if roles.features:
        chosen = select_columns(table, roles.features, "--features")
        if len(chosen) != count:
            raise ValueError(f"--features names {len(chosen)} columns, but the model takes {count}")
        return chosen, []
    by_name = [k for name in wanted if (k := table.find(name)) is not None]
    if len(by_name) == count:
        return by_name, []
    free = [k for k in range(len(table.names)) if k not in taken]
    nameless = all(re.fullmatch(r"column \d+", name) for name in wanted)
    if roles.target is None and (with_target or (not wanted and len(free) == count + 1)):
        free = free[:-1]
    if (nameless or not table.has_header) and len(free) == count:
        return free, [f"matched the model's columns by order: {quoted([table.names[k] for k in free])}"]
    absent = [name for name in wanted if table.find(name) is None]
    need = f"the model needs {quoted(absent)}" if wanted else f"the model takes {count} features"
    raise ValueError(
        f"{need}, but the columns are {quoted(table.names, 40)}; --features names the ones to use, in the "
        "model's order"
    )


def model_target(table: Table, model: Model, taken: list[int]) -> int:
    found = None if model.target is None else table.find(model.target)
    if found is not None:
        return found
    last = len(table.names) - 1
    if last in taken or (model.target is not None and table.has_header):
        raise ValueError(f"it has no column for the target {model.target or 'y'!r}; name it with --target")
    return last

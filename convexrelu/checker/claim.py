"""The whole claim: this network's objective is at most `objective`, and no network's is below `lower_bound`.

The first record holds the data (`X`, `Y`, `sample_weight`), the `settings` as JSON, the network, the `dual`
vector with its `row_dual` (see `lower_bound`), and the numbers `polar_bound`, `objective` and `lower_bound`.
The other records prove `polar_bound`.
"""

import hashlib
import json
import math
from collections.abc import Iterable, Iterator
from dataclasses import asdict

import numpy as np

from .bound import gap, lower_bound
from .free_terms import free_terms
from .instance import Instance, Layers, Settings
from .losses import LOSSES, MOST_OUTPUTS
from .polar import proven_polar
from .rounding import Failure, Floats, Record, read, require

LARGEST_VALUE = 1e60
MOST_FEATURES = 20_000
_FAULTS = (ArithmeticError, LookupError, RecursionError, StopIteration, TypeError, ValueError)


def fingerprint(X: Floats, Y: Floats, weights: Floats) -> str:
    """The SHA-256 of the rows (x, y, weight), as little-endian float64 sorted as bytes; −0 counts as 0."""
    table = np.ascontiguousarray(np.column_stack((X, Y, weights)), "<f8")
    table += 0.0
    table.view(f"V{table[0].nbytes}").sort(axis=0)
    return hashlib.sha256(table.data).hexdigest()


def _read_instance(claim: Record) -> Instance:
    settings = Settings(**json.loads(str(claim["settings"])))
    numbers = [value for value in (settings.lam, settings.max_norm) if value is not None]
    require(
        all(type(value) is float and 0 < value < math.inf for value in numbers)
        and all(type(flag) is bool for flag in (settings.skip, settings.free_biases, settings.bias))
        and (settings.max_inputs is None or (type(settings.max_inputs) is int and settings.max_inputs > 0))
        and settings.intercept in (None, "free", "decayed")
        and settings.loss in LOSSES,
        "the settings are not valid",
    )
    require(not settings.contradiction(), f"the settings are not valid: {settings.contradiction()}")
    X = read(claim, "X", None, None)
    Y, weights = read(claim, "Y", len(X), None), read(claim, "sample_weight", len(X))
    require(X.size and Y.size, "the data is empty")
    require(X.shape[1] <= MOST_FEATURES and Y.shape[1] <= MOST_OUTPUTS, "the data is past the limits of size")
    in_range = all((np.abs(part) <= LARGEST_VALUE).all() for part in (X, Y, weights)) and weights.min() > 0
    require(in_range and LOSSES[settings.loss].accepts(Y), "the data is out of range")
    return Instance(X, Y, weights, settings)


def _check(claim: Record, stream: Iterator[Record]) -> str:
    instance = _read_instance(claim)
    (n, d), c, m = instance.X.shape, instance.Y.shape[1], np.size(claim["bias"])
    shapes = {"bias": (m,), "hidden": (m, d), "output": (m, c), "intercept": (c,), "linear": (d, c)}
    network = Layers(**{name: read(claim, name, *shape) for name, shape in shapes.items()})
    dual, row_dual = read(claim, "dual", len(instance.starts), c), read(claim, "row_dual", n, c)
    require(not instance.settings.misfit(network), f"{instance.settings.misfit(network)}")
    objective, bound, polar = (float(claim[name]) for name in ("objective", "lower_bound", "polar_bound"))
    require(bound <= objective, f"the lower bound {bound!r} is above the objective {objective!r}")

    if not (actual := instance.objective(network)).high <= objective:
        actual = instance.objective(network, accuracy=0.0)
    require(actual.high <= objective, f"the network's objective is {actual.value!r}, above {objective!r}")
    free = free_terms(instance)
    proven = lower_bound(instance, free, dual, polar, row_dual)
    require(bound <= proven, f"the dual vector gives the lower bound {proven!r}, not {bound!r}")
    proven = proven_polar(instance, free, dual, stream)
    require(proven <= polar, f"the searches prove the polar bound {proven!r}, not {polar!r}")
    require(next(stream, None) is None, "the proof goes on after its end")
    digest = fingerprint(instance.X, instance.Y, instance.sample_weight)
    return (
        f"data         {n} rows, {d} features, {c} outputs; SHA-256 {digest}\n"
        f"problem      {json.dumps(asdict(instance.settings))}\n"
        f"objective    the network, of width {m}, has an objective of at most {objective!r}\n"
        f"lower bound  no network of this problem, of any width, has one below {bound!r}\n"
        f"gap          {gap(instance, free, objective, bound):.3g}"
    )


def check(records: Iterable[Record]) -> str:
    """The claim in words, if the records prove it. Otherwise a `Failure` names the first fault."""
    try:
        with np.errstate(all="ignore"):
            return _check(next(stream := iter(records), {}), stream)
    except _FAULTS as error:
        raise Failure(f"the proof is malformed ({type(error).__name__}: {error})") from error

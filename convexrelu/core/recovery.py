"""Between a network and the convex program's solution, and the check that their values agree."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .network import Network
from .problem import Problem
from .validation import Floats

_AGREEMENT = 1e-9


class ConvexSolution(NamedTuple):
    """The non-zero groups of the convex program.

    Group k adds  signs[k] · patterns[k] · ((X, 1) @ vectors[k])  to the fitted values, so `vectors[k]`
    (bias last) is the program's u_k when the sign is positive, and its v_k otherwise.
    With several outputs, each of `signs` is a unit vector.
    """

    patterns: NDArray[np.bool_]
    vectors: Floats
    signs: Floats


class Equivalence(NamedTuple):
    """Three objectives, each computed on its own, that coincide at an optimum (Proposition 11)."""

    convex: float
    weight_decay: float
    path_norm: float
    balanced: bool
    agree: bool


def recover_network(
    vectors: Floats, signs: Floats, intercept: Any, linear: Floats | None, free_biases: bool
) -> Network:
    """The balanced network with one neuron for each non-zero group."""
    return Network(vectors[:, :-1], vectors[:, -1], signs, intercept, linear).balanced(free_biases)


def convex_solution(network: Network, X: Floats) -> ConvexSolution:
    """The inverse of `recover_network`."""
    sizes = network.output_norms()
    vectors = np.column_stack((network.hidden, network.bias)) * sizes[:, None]
    patterns = np.empty((network.width, len(X)), dtype=bool)
    for pattern, vector in zip(patterns, vectors, strict=True):
        pattern[:] = X @ vector[:-1] + vector[-1] >= 0
    return ConvexSolution(patterns, vectors, (network.output.T / np.where(sizes > 0, sizes, 1)).T)


def check_equivalence(problem: Problem, network: Network, solution: ConvexSolution) -> Equivalence:
    """Evaluate the convex program at `solution`, and weight decay and path norm at `network`."""
    free_biases = problem.settings.free_biases
    fitted = problem.X @ network.linear + network.intercept
    for pattern, vector, sign in zip(*solution, strict=True):
        fitted += np.multiply.outer(pattern * (problem.X @ vector[:-1] + vector[-1]), sign)
    lengths = np.linalg.norm(solution.vectors[:, :-1] if free_biases else solution.vectors, axis=1)
    values = (
        float(problem.weights @ problem.loss.pointwise(fitted, problem.y) + problem.lam * lengths.sum())
        + problem.intercept_penalty(network.intercept),
        problem.objective(network),
        problem.path_norm_objective(network),
    )
    norms = network.neuron_norms(free_biases)
    balanced = bool((np.abs(network.output_norms() - norms) <= _AGREEMENT * norms).all())
    return Equivalence(*values, balanced, balanced and problem.gap(max(values), min(values)) <= _AGREEMENT)
